import { childId, type ChildId, type ChildKind, type ChildName } from '../core/workload/child.ts';
import type { ChildObject } from '../core/workload/objects.ts';
import type { Client } from '../kube/client.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { FairLimit } from '../lib/fair-queue.ts';
import { isObjectName } from '../lib/text.ts';
import type { ChildCatalog } from './child-catalog.ts';

export interface Fetch<T> {
  /** Turns a child into what is kept of it. The object itself is dropped at once. */
  reduce: (kind: ChildKind, object: ChildObject) => T;
  /** All children of a kind in a namespace, by name, if they are known. */
  contentsOf?: ChildCatalog['contentsOf'];
  signal?: AbortSignal;
}

const LIST_FROM = 6;
/** For each child that a list has to leave out, it has to bring this many. The API server still reads them all. */
const WANTED_FOR_EACH_UNWANTED = 4;
const MAX_SELECTOR_LENGTH = 4000;

/** All reads of this process take turns by namespace, which bounds the memory that their answers take. */
const reads = new FairLimit({ shared: () => 16, most: 32 });

/** The field selector of a list that brings these children and no others, if one is worth making. */
function selectorForAll(
  names: ReadonlySet<string>,
  contents: ReadonlyMap<string, unknown> | undefined,
): string | undefined {
  const mostUnwanted = names.size / WANTED_FOR_EACH_UNWANTED;
  if (names.size < LIST_FROM || !contents || contents.size > names.size + mostUnwanted) return undefined;
  const unwanted = [...contents.keys()].filter((name) => !names.has(name));
  const selector = unwanted.map((name) => `metadata.name!=${name}`).join();
  return unwanted.length <= mostUnwanted && selector.length <= MAX_SELECTOR_LENGTH ? selector : undefined;
}

/** Reads children live, and gives those that exist. What nobody wants may be large, and is never downloaded. */
export async function fetchChildren<T>(
  client: Client,
  wanted: readonly ChildName[],
  { reduce, contentsOf, signal }: Fetch<T>,
): Promise<Map<ChildId, T>> {
  const groups = new Map<string, { kind: ChildKind; namespace: string; names: Set<string> }>();
  // A pod template may name what no object can be called, such as "..".
  for (const { kind, namespace, name } of wanted.filter(({ name }) => isObjectName(name))) {
    const group = groups.get(kind + namespace) ?? { kind, namespace, names: new Set<string>() };
    groups.set(kind + namespace, group);
    group.names.add(name);
  }

  const found = new Map<ChildId, T>();
  let hasFailed = false;
  const inTurn = (namespace: string, read: () => Promise<unknown>): Promise<unknown> =>
    reads
      .run(namespace, async () => hasFailed || (await read()))
      .catch((error: unknown) => {
        hasFailed = true;
        throw error;
      });
  await Promise.all(
    [...groups.values()].flatMap(({ kind, namespace, names }) => {
      const call = { resource: resources[kind], namespace, signal };
      const keep = (object: ChildObject | undefined): void => {
        const name = object?.metadata?.name ?? '';
        if (object && names.has(name) && !hasFailed)
          found.set(childId({ kind, namespace, name }), reduce(kind, object));
      };
      const fieldSelector = selectorForAll(names, contentsOf?.(kind, namespace));
      if (fieldSelector !== undefined)
        return [inTurn(namespace, () => listEach(client, { ...call, query: { fieldSelector } }, keep))];
      return [...names].map((name) => inTurn(namespace, () => client.get<ChildObject>({ ...call, name }).then(keep)));
    }),
  );
  return found;
}
