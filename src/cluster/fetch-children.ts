import pLimit from 'p-limit';
import { childId, type ChildId, type ChildKind, type ChildName } from '../core/model/child.ts';
import type { ChildObject } from '../core/model/objects.ts';
import type { Client } from '../kube/client.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { isObjectName } from '../lib/text.ts';

export interface Fetch<T> {
  /** Turns a child into what is kept of it. The object itself is dropped at once. */
  reduce: (kind: ChildKind, object: ChildObject) => T;
  /** How many children of a kind the namespace has, if that is known. */
  countIn?: (kind: ChildKind, namespace: string) => number;
  signal?: AbortSignal;
}

const PARALLEL_READS = 16;
const LIST_FROM = 6;
const LIST_WASTE = 4;

/** Reads children live, and gives those that exist. Where a good part of a namespace is wanted, one list serves. */
export async function fetchChildren<T>(
  client: Client,
  wanted: readonly ChildName[],
  { reduce, countIn, signal }: Fetch<T>,
): Promise<Map<ChildId, T>> {
  const groups = new Map<string, { kind: ChildKind; namespace: string; names: Set<string> }>();
  // A pod template may name what no object can be called, such as "..".
  for (const { kind, namespace, name } of wanted.filter(({ name }) => isObjectName(name))) {
    const group = groups.get(kind + namespace) ?? { kind, namespace, names: new Set<string>() };
    groups.set(kind + namespace, group);
    group.names.add(name);
  }

  const found = new Map<ChildId, T>();
  const reads = [...groups.values()].flatMap(({ kind, namespace, names }): (() => Promise<unknown>)[] => {
    const call = { resource: resources[kind], namespace, signal };
    const keep = (object: ChildObject | undefined): void => {
      const name = object?.metadata?.name ?? '';
      if (object && names.has(name)) found.set(childId({ kind, namespace, name }), reduce(kind, object));
    };
    const worthListing = names.size >= LIST_FROM && names.size * LIST_WASTE >= (countIn?.(kind, namespace) ?? Infinity);
    if (worthListing) return [() => listEach(client, call, keep)];
    return [...names].map((name) => () => client.get<ChildObject>({ ...call, name }).then(keep));
  });
  const limit = pLimit(PARALLEL_READS);
  await limit.map(reads, (read) => read()).finally(() => limit.clearQueue());
  return found;
}
