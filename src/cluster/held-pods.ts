import { HOLD_SCHEDULER } from '../core/model/names.ts';
import type { PodObject } from '../core/model/objects.ts';
import { ownerKeys } from '../core/model/pod.ts';
import type { Call } from '../kube/client.ts';
import type { Sink } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { Multimap } from '../lib/multimap.ts';

export function heldPodsCall(namespace: string | undefined): Call {
  return { resource: resources.Pod, namespace, query: { fieldSelector: `spec.schedulerName=${HOLD_SCHEDULER}` } };
}

/** Pods that name the invalid scheduler, by the workloads that may own them. The API server sends no others. */
export class HeldPods {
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
      for (const owner of ownerKeys(this.pods.get(idOf(pod)) ?? {})) this.byOwner.delete(owner, idOf(pod));
      this.pods.delete(idOf(pod));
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
