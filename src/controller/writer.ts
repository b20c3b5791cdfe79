import { rowOf } from '../cluster/known-kinds.ts';
import { actionForHeldPod } from '../core/workload/hold.ts';
import { FIELD_MANAGER } from '../core/workload/names.ts';
import type { PodObject, WorkloadObject } from '../core/workload/objects.ts';
import { ownedFieldsPatch, type OwnedFields } from '../core/workload/owned-fields.ts';
import type { Pod } from '../core/workload/pod.ts';
import type { Workload, WorkloadName } from '../core/workload/workload.ts';
import { ApiError, hasStatus, tolerate } from '../kube/api-error.ts';
import type { Call, Client } from '../kube/client.ts';
import { resources } from '../kube/resources.ts';

export type WriteGuard = Pick<Call, 'permitted' | 'signal'>;

export interface HeldPodDeletion {
  deleted: string[];
  partitioned: string[];
  /** The owner's controller has yet to see the release. */
  early: boolean;
}

/** Every write that swell makes to a workload or its pods. Each is refused if its target is not as it was seen. */
export class Writer {
  private readonly client: Client;
  private readonly guard: WriteGuard;

  constructor(client: Client, guard: WriteGuard = {}) {
    this.client = client;
    this.guard = guard;
  }

  read(workload: WorkloadName): Promise<WorkloadObject | undefined> {
    return this.client.get(this.callFor(workload));
  }

  setFields(workload: Workload, owned: OwnedFields, { dryRun = false } = {}): Promise<WorkloadObject> {
    return this.patch(workload, ownedFieldsPatch(workload, owned), dryRun);
  }

  /** It takes a write of its own: the API server gives a field to whoever changes it, whatever else the request says. */
  async disownScheduler(workload: Workload): Promise<WorkloadObject> {
    try {
      return await this.patch(workload, [
        { op: 'replace', path: '/metadata/resourceVersion', value: workload.resourceVersion },
        { op: 'remove', path: workload.schedulerOwnership },
      ]);
    } catch (error) {
      // A JSON Patch that removes what someone else has just removed gets 422, before its version is checked.
      if (!hasStatus(error, 422) || (await this.read(workload))?.metadata?.resourceVersion === workload.resourceVersion)
        throw error;
      throw new ApiError('patch', this.callFor(workload), 409, 'it has changed since it was read');
    }
  }

  /** Deletes the pods that a release has left waiting. The owner is read live, since it may only just have been held. */
  async deleteHeldPods(workload: WorkloadName, pods: readonly PodObject[]): Promise<HeldPodDeletion> {
    const result: HeldPodDeletion = { deleted: [], partitioned: [], early: false };
    const owner = await this.read(workload);
    for (const pod of pods) {
      const { name = '', uid = '' } = pod.metadata ?? {};
      const action = owner && actionForHeldPod(pod, owner);
      if (action === 'early') result.early = true;
      if (action === 'partitioned') result.partitioned.push(name);
      if (action === 'delete' && (await this.deletePod(workload.namespace, { name, uid }))) result.deleted.push(name);
    }
    return result;
  }

  /** False if that very pod is gone already. */
  async deletePod(namespace: string, { name, uid }: Pick<Pod, 'name' | 'uid'>): Promise<boolean> {
    const call = { ...this.guard, resource: resources.Pod, namespace, name, body: { preconditions: { uid } } };
    return Boolean(await this.client.request('delete', call).catch(tolerate(404, 409)));
  }

  private patch(workload: WorkloadName, body: object, dryRun = false): Promise<WorkloadObject> {
    return this.client.request('patch', {
      ...this.callFor(workload),
      query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
      body,
    });
  }

  private callFor({ kind, namespace, name }: WorkloadName): Call {
    return { ...this.guard, resource: rowOf(kind), namespace, name };
  }
}
