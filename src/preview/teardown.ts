import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, PodObject } from '../core/workload/objects.ts';
import { objectLabel, PreviewLabel, previewLabels, type PreviewName } from './identity.ts';
import { withoutCopies, type VirtualService } from './istio.ts';
import { isRoute, recordObject, writtenKinds, type Place, type PreviewRecord } from './record.ts';
import type { Right } from '../kube/access.ts';
import { tolerate, type Verb } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { selectorFor } from '../lib/text.ts';
import { remark } from '../cli/shared/output.ts';
import { kindResources, listKind, put, targetOf } from './objects.ts';
import { poll } from './readiness.ts';
import { hasCopies, rewriteRoutes } from './virtual-services.ts';

/** A VirtualService is the user's own, and is only ever patched. */
export function rightsAt(places: readonly Place[], verbs: readonly Verb[]): Right[] {
  return places.flatMap(({ kind, namespace }) =>
    (kind === 'VirtualService' ? (['get', 'list', 'patch'] as const) : verbs).map((verb) => ({
      verb,
      resource: kindResources[kind],
      namespace,
    })),
  );
}

export function rightsToEnd({ places, namespace }: PreviewRecord): Right[] {
  return [
    ...rightsAt(places, ['list', 'delete']),
    ...rightsAt([{ kind: 'ConfigMap', namespace }], ['get', 'update']),
    { verb: 'list', resource: kindResources.Pod, namespace },
  ];
}

async function remove(client: Client, object: KubeObject): Promise<void> {
  const body = { propagationPolicy: 'Background', preconditions: { uid: object.metadata?.uid } };
  await client.request('delete', { ...targetOf(object), body }).catch(tolerate(404));
}

/** Removes what the preview has in these places, apart from its record and from `keep`, and says how many that were. */
export async function sweep(
  client: Client,
  preview: PreviewName,
  places: readonly Place[],
  keep: readonly KubeObject[] = [],
): Promise<number> {
  const label = (object: KubeObject): string => objectLabel(object, preview.namespace);
  const kept = new Set(keep.map(label));
  const own = `${selectorFor(previewLabels(preview))},!${PreviewLabel.record}`;
  let count = 0;
  for (const { kind, namespace } of places.toSorted(
    (a, b) => writtenKinds.indexOf(a.kind) - writtenKinds.indexOf(b.kind),
  )) {
    const isShared = kind === 'VirtualService';
    // A CRD may have been removed since the start, and its objects with it.
    const found = await listKind<VirtualService>(client, kind, namespace, isShared ? undefined : own).catch(
      tolerate(404),
    );
    for (const object of found ?? []) {
      if (kept.has(label(object)) || (isShared && !hasCopies(object, preview))) continue;
      if (isShared) await rewriteRoutes(client, object, ({ spec }) => withoutCopies(spec?.http ?? [], preview));
      else await remove(client, object);
      remark(isShared ? `Took the preview's routes out of ${label(object)}.` : `Deleted ${label(object)}.`);
      count++;
    }
  }
  return count;
}

export async function deleteRecord(client: Client, record: PreviewRecord): Promise<void> {
  await remove(client, recordObject(record));
}

export async function tearDown(
  client: Client,
  record: PreviewRecord,
  { 'route-delay': delay, timeout }: { 'route-delay': number; timeout: number },
): Promise<void> {
  await put(client, recordObject({ ...record, state: 'Ending' }));
  // A gateway that has not yet seen a route go would send requests to a clone that is no longer there.
  if ((await sweep(client, record, record.places.filter(isRoute))) > 0) await sleep(delay);
  await sweep(
    client,
    record,
    record.places.filter((place) => !isRoute(place)),
  );
  const pods = (): Promise<PodObject[]> =>
    listKind(client, 'Pod', record.namespace, selectorFor(previewLabels(record)));
  if (!(await poll(timeout, async () => (await pods()).length === 0 || undefined)))
    remark("Warning: the clone's pod is still shutting down.");
  await deleteRecord(client, record);
}
