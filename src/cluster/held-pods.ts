import { kinds } from '../core/model/kinds.ts';
import { HOLD_SCHEDULER } from '../core/model/names.ts';
import type { PodObject } from '../core/model/objects.ts';
import { workloadKey } from '../core/model/workload.ts';
import type { Call } from '../kube/client.ts';
import type { Sink } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { Multimap } from '../lib/multimap.ts';

export function heldPodsCall(namespace: string | undefined): Call {
  return { resource: resources.Pod, namespace, query: { fieldSelector: `spec.schedulerName=${HOLD_SCHEDULER}` } };
}

/** Pods that name the invalid scheduler, by the workload that owns them directly. The API server sends no others. */
export class HeldPods {
  private readonly pods = new Map<string, { owner: string; pod: PodObject }>();
  private readonly byOwner = new Multimap();
  private readonly onChange: (owner: string) => void;

  constructor(onChange: (owner: string) => void) {
    this.onChange = onChange;
  }

  of(owner: string): PodObject[] {
    return [...this.byOwner.get(owner)].flatMap((id) => this.pods.get(id)?.pod ?? []);
  }

  sink(only?: string): Sink<PodObject> {
    const idOf = ({ metadata }: PodObject): string => `${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`;
    const remove = (pod: PodObject): void => {
      this.byOwner.delete(this.pods.get(idOf(pod))?.owner ?? '', idOf(pod));
      this.pods.delete(idOf(pod));
    };
    return {
      put: ({ metadata: { namespace = '', name, uid, ownerReferences, deletionTimestamp } = {}, spec }) => {
        const pod: PodObject = {
          metadata: { namespace, name, uid, ownerReferences, deletionTimestamp },
          spec: { schedulerName: spec?.schedulerName, nodeName: spec?.nodeName },
        };
        remove(pod);
        const controller = ownerReferences?.find((reference) => reference.controller);
        const row = Object.values(kinds).find(({ kind, ownsPods }) => ownsPods && kind === controller?.kind);
        if (!controller || !row) return;
        const owner = workloadKey({ kind: row.kind, namespace, name: controller.name });
        this.pods.set(idOf(pod), { owner, pod });
        this.byOwner.add(owner, idOf(pod));
        this.onChange(owner);
      },
      remove,
      prune: (exists) => {
        for (const { pod } of this.pods.values()) {
          const { namespace = '', name = '' } = pod.metadata ?? {};
          if ((only ?? namespace) === namespace && !exists(namespace, name)) remove(pod);
        }
      },
    };
  }
}
