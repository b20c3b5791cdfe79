import type { RevisionObject, WorkloadObject } from '../core/workload/objects.ts';
import { ownedFieldsOf } from '../core/workload/owned-fields.ts';
import type { Workload } from '../core/workload/workload.ts';
import type { Call, Client } from '../kube/client.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { rowOf } from './known-kinds.ts';
import type { LiveSource } from './live-children.ts';

/** Hands over the pod template of each ReplicaSet or ControllerRevision, in the shape of a workload. */
export function listRevisions(
  client: Client,
  call: Call,
  onRevision: (revision: WorkloadObject) => void,
): Promise<unknown> {
  return listEach<RevisionObject>(client, call, ({ metadata, spec, data }) =>
    onRevision({ metadata, spec: spec ?? data?.spec }),
  );
}

/** The workload's own revisions that have pins. */
export async function pinnedRevisionsOf(
  { client, signal }: LiveSource,
  { kind, namespace, uid, selector }: Workload,
): Promise<WorkloadObject[]> {
  const { revisionKind } = rowOf(kind);
  const revisions: WorkloadObject[] = [];
  if (!revisionKind) return revisions;
  await listRevisions(
    client,
    { resource: resources[revisionKind], namespace, query: { labelSelector: selector }, signal },
    (revision) => {
      const isOwn = revision.metadata?.ownerReferences?.some((owner) => owner.uid === uid);
      if (isOwn && ownedFieldsOf(revision).pins !== undefined) revisions.push(revision);
    },
  );
  return revisions;
}
