import { hash } from 'node:crypto';
import type { Json } from '../../scripts/control-plane/api.ts';
import { controlledBy } from './pods.ts';
import { NAMESPACE, type Store } from './store.ts';

// The history of a workload's templates: ReplicaSets for a Deployment, and ControllerRevisions for the others.

const hashes = new WeakMap<object, string>();
const sorted = (_key: string, value: Json) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export function templateHash(template: Json): string {
  if (!hashes.has(template)) hashes.set(template, hash('sha1', JSON.stringify(template, sorted)).slice(0, 8));
  return hashes.get(template)!;
}

const revisionKindOf = ({ kind }: Json) => (kind === 'Deployment' ? 'ReplicaSet' : 'ControllerRevision');

export const templateOf = ({ spec, data }: Json): Json => (spec ?? data.spec).template;

/** Oldest first. Kubernetes keeps a ReplicaSet's number in an annotation; here both kinds have it in `revision`. */
export function revisionsOf(store: Store, workload: Json): Json[] {
  return store.ownedBy(workload, revisionKindOf(workload)).sort((a, b) => a.revision - b.revision);
}

/** The revision for the workload's template. It is made if need be, and an earlier one that matches becomes the newest. */
export function updateRevision(store: Store, workload: Json): Json {
  const { template } = workload.spec;
  const kind = revisionKindOf(workload);
  const name = `${workload.metadata.name}-${templateHash(template)}`;
  const [found, newest] = [store.get(kind, name), revisionsOf(store, workload).at(-1)];
  if (found && found === newest) return found;
  const fresh = {
    apiVersion: 'apps/v1',
    kind,
    metadata: { namespace: NAMESPACE, name, labels: template.metadata.labels, ownerReferences: controlledBy(workload) },
    ...(kind === 'ReplicaSet' ? { spec: { replicas: 0, template } } : { data: { spec: { template } } }),
  };
  return store.put({ ...(found ?? fresh), revision: (newest?.revision ?? 0) + 1 });
}
