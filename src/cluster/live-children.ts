import { waveHash } from '../core/compat/wave-hash.ts';
import {
  childId,
  digestChild,
  valuesOf,
  type ChildId,
  type ChildName,
  type Children,
  type ChildState,
} from '../core/model/child.ts';
import type { Workload } from '../core/model/workload.ts';
import type { Options } from '../core/policy/options.ts';
import type { Reference } from '../core/policy/references.ts';
import { visibleTo } from '../core/policy/resolved-references.ts';
import type { Client } from '../kube/client.ts';
import { fetchChildren, type Fetch } from './fetch-children.ts';

/** Where and how to read children past any cache. */
export interface LiveSource extends Pick<Fetch<unknown>, 'countIn' | 'signal'> {
  client: Client;
  watches: (namespace: string) => boolean;
}

export async function readLive(
  source: LiveSource,
  wanted: readonly ChildName[],
  reduce = digestChild,
): Promise<Children> {
  const watched = wanted.filter(({ namespace }) => source.watches(namespace));
  const found = await fetchChildren(source.client, watched, { ...source, reduce });
  const stateOf = (child: ChildName): ChildState =>
    source.watches(child.namespace) ? (found.get(childId(child)) ?? 'absent') : 'unwatched';
  return new Map(wanted.map((child) => [childId(child), stateOf(child)]));
}

/** Wave's hash needs the values. The digests come from the same reads, so the record stands for what was checked. */
export async function readWithWaveHash(
  source: LiveSource,
  workload: Workload,
  wanted: readonly Reference[],
  options: Options,
): Promise<{ children: Children; waveHash: string }> {
  const values = new Map<ChildId, Map<string, Buffer>>();
  const children = await readLive(source, wanted, (kind, object) => {
    const { namespace = '', name = '' } = object.metadata ?? {};
    values.set(childId({ kind, namespace, name }), valuesOf(kind, object));
    return digestChild(kind, object);
  });
  for (const one of wanted)
    if (visibleTo(workload.namespace, one, children.get(one.id) ?? 'absent', options) === 'absent')
      values.delete(one.id);
  return { children, waveHash: waveHash(workload, values) };
}
