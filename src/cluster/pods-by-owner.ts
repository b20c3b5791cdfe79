import { HOLD_SCHEDULER, Label } from '../core/workload/names.ts';
import type { PodObject } from '../core/workload/objects.ts';
import { workloadKey } from '../core/workload/workload.ts';
import type { Call } from '../kube/client.ts';
import type { Sink } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { Multimap } from '../lib/multimap.ts';
import { knownKindOf, knownKinds } from './known-kinds.ts';

/** The workloads that may own the pod. A ReplicaSet is named after its owner, but does not say of which kind that is. */
export function ownerKeys({ metadata }: PodObject): string[] {
  const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return [];
  const namespace = metadata?.namespace ?? '';
  const direct = knownKindOf(owner);
  if (direct) return [workloadKey({ kind: direct.kind, namespace, name: owner.name })];
  const name = owner.name.replace(/-[^-]*$/, '');
  return knownKinds()
    .filter(
      (row) => !row.ownsPods && (owner.kind === 'ReplicaSet' || (row.custom && owner.kind === 'ReplicationController')),
    )
    .map(({ kind }) => workloadKey({ kind, namespace, name }));
}

export function heldPodsCall(namespace: string | undefined): Call {
  return { resource: resources.Pod, namespace, query: { fieldSelector: `spec.schedulerName=${HOLD_SCHEDULER}` } };
}

/** Pods with pins that the Pod webhook did not apply. */
export function missedPodsCall(namespace: string | undefined): Call {
  const query = {
    labelSelector: `${Label.pinned}=pending`,
    fieldSelector: 'status.phase!=Failed,status.phase!=Succeeded',
  };
  return { resource: resources.Pod, namespace, metadataOnly: true, query };
}

/** The few pods that a selector picks, by the workloads that may own them. The API server sends no others. */
export class PodsByOwner {
  private readonly pods = new Map<string, PodObject>();
  private readonly byOwner = new Multimap();
  private readonly onChange: (owner: string) => void;

  constructor(onChange: (owner: string) => void) {
    this.onChange = onChange;
  }

  of(owner: string): PodObject[] {
    return [...this.byOwner.get(owner)].flatMap((id) => this.pods.get(id) ?? []);
  }

  sink(only?: string): Sink<PodObject> {
    const idOf = ({ metadata }: PodObject): string => `${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`;
    const remove = (pod: PodObject): void => {
      const owners = ownerKeys(this.pods.get(idOf(pod)) ?? {});
      this.pods.delete(idOf(pod));
      for (const owner of owners) {
        this.byOwner.delete(owner, idOf(pod));
        this.onChange(owner);
      }
    };
    return {
      put: ({ metadata: { namespace = '', name, uid, ownerReferences, deletionTimestamp } = {}, spec }) => {
        const pod: PodObject = {
          metadata: { namespace, name, uid, ownerReferences, deletionTimestamp },
          spec: { schedulerName: spec?.schedulerName, nodeName: spec?.nodeName },
        };
        remove(pod);
        this.pods.set(idOf(pod), pod);
        for (const owner of ownerKeys(pod)) {
          this.byOwner.add(owner, idOf(pod));
          this.onChange(owner);
        }
      },
      remove,
      prune: (exists) => {
        for (const pod of this.pods.values()) {
          const { namespace = '', name = '' } = pod.metadata ?? {};
          if ((only ?? namespace) === namespace && !exists(namespace, name)) remove(pod);
        }
      },
    };
  }
}
