import {
  childId,
  digestChild,
  valuesOf,
  type ChildDigest,
  type ChildId,
  type ChildName,
  type Children,
  type ChildState,
} from '../core/model/child.ts';
import type { Options } from '../core/policy/options.ts';
import { visibleTo } from '../core/policy/resolved-references.ts';
import type { Reference } from '../core/policy/references.ts';
import { waveHash } from '../core/compat/wave-hash.ts';
import type { Workload } from '../core/model/workload.ts';
import type { Client } from '../kube/client.ts';
import { fetchChildren, type Fetch } from './fetch-children.ts';

/** Where and how to read children past any cache. */
export interface LiveSource extends Pick<Fetch<unknown>, 'countIn' | 'signal'> {
  client: Client;
  watches: (namespace: string) => boolean;
}

function statesOf(
  wanted: readonly ChildName[],
  { watches }: LiveSource,
  find: (id: ChildId) => ChildDigest | undefined,
): Children {
  return new Map<ChildId, ChildState>(
    wanted.map((child) => {
      const id = childId(child);
      return [id, watches(child.namespace) ? (find(id) ?? 'absent') : 'unwatched'];
    }),
  );
}

function fetchWatched<T>(
  source: LiveSource,
  wanted: readonly ChildName[],
  reduce: Fetch<T>['reduce'],
): Promise<Map<ChildId, T>> {
  const watched = wanted.filter(({ namespace }) => source.watches(namespace));
  return fetchChildren(source.client, watched, { ...source, reduce });
}

export async function readLive(source: LiveSource, wanted: readonly ChildName[]): Promise<Children> {
  const found = await fetchWatched(source, wanted, digestChild);
  return statesOf(wanted, source, (id) => found.get(id));
}

/** Wave's hash needs the values. The digests come from the same reads, so the record stands for what was checked. */
export async function readWithWaveHash(
  source: LiveSource,
  workload: Workload,
  wanted: readonly Reference[],
  options: Options,
): Promise<{ children: Children; waveHash: string }> {
  const found = await fetchWatched(source, wanted, (kind, object) => ({
    digest: digestChild(kind, object),
    values: valuesOf(kind, object),
  }));
  const visible = wanted.flatMap((reference) => {
    const child = found.get(reference.id);
    const granted = child && visibleTo(workload.namespace, reference, child.digest, options) !== 'absent';
    return granted ? [[reference.id, child.values] as const] : [];
  });
  return {
    children: statesOf(wanted, source, (id) => found.get(id)?.digest),
    waveHash: waveHash(workload, new Map(visible)),
  };
}
