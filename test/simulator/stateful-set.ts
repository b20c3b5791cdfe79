import type { Json } from '../../scripts/control-plane/api.ts';
import { isReady } from '../fixtures/manifests.ts';
import { createPod, hasFailed, isAvailable, isTerminating, revisionOf, type Pass } from './pods.ts';
import { templateOf, updateRevision } from './revisions.ts';

// The StatefulSet controller, as in Kubernetes 1.34, where `maxUnavailable` is off.

const ordinalOf = (pod: Json) => Number(pod.metadata.name.split('-').at(-1));

function movePods(pass: Pass, set: Json, current: string, update: string) {
  const { store } = pass;
  const { replicas, podManagementPolicy, updateStrategy } = set.spec;
  const isOrdered = podManagementPolicy !== 'Parallel';
  const isUp = (pod: Json) => !isTerminating(pod) && isAvailable(pass, pod, set);
  const podAt = (ordinal: number) => store.get('Pod', `${set.metadata.name}-${ordinal}`);
  const partition = updateStrategy.rollingUpdate?.partition;
  // With no `rollingUpdate` block, the last status decides which ordinals are made from the current revision.
  const firstUpdated = updateStrategy.type === 'OnDelete' ? 0 : (partition ?? set.status?.currentReplicas ?? 0);

  for (let ordinal = 0; ordinal < replicas; ordinal++) {
    const pod = podAt(ordinal);
    if (pod && hasFailed(pod)) {
      store.delete(pod);
      return;
    }
    const revision = ordinal < firstUpdated ? current : update;
    const name = `${set.metadata.name}-${ordinal}`;
    if (!pod) createPod(store, set, templateOf(store.get('ControllerRevision', revision)), { name, revision });
    if (isOrdered && !(pod && isUp(pod))) return;
  }

  const condemned = store.ownedBy(set, 'Pod').filter((pod) => ordinalOf(pod) >= replicas);
  const firstDown = condemned.sort((a, b) => ordinalOf(a) - ordinalOf(b)).find((pod) => !isUp(pod));
  for (const pod of condemned.reverse()) {
    if (!isOrdered || isUp(pod) || pod === firstDown) store.delete(pod);
    if (isOrdered) return;
  }

  if (updateStrategy.type === 'OnDelete') return;
  for (let ordinal = replicas - 1; ordinal >= (partition ?? 0); ordinal--) {
    const pod = podAt(ordinal);
    if (revisionOf(pod) !== update && !isTerminating(pod)) {
      store.delete(pod);
      return;
    }
    if (!isUp(pod)) return;
  }
}

export function syncStatefulSet(pass: Pass, set: Json) {
  const { store } = pass;
  const update = updateRevision(store, set).metadata.name;
  const current = set.status?.currentRevision ?? update;
  movePods(pass, set, current, update);

  const pods = store.ownedBy(set, 'Pod');
  const countOf = (revision: string) =>
    pods.filter((pod) => !isTerminating(pod) && revisionOf(pod) === revision).length;
  const readyReplicas = pods.filter(isReady).length;
  const isComplete =
    set.spec.updateStrategy.type === 'RollingUpdate' &&
    [pods.length, countOf(update), readyReplicas].every((count) => count === set.spec.replicas);
  const currentRevision = isComplete ? update : current;
  store.setStatus(set, {
    observedGeneration: set.metadata.generation,
    replicas: pods.length,
    readyReplicas,
    availableReplicas: pods.filter((pod) => isAvailable(pass, pod, set)).length,
    currentReplicas: countOf(currentRevision),
    updatedReplicas: countOf(update),
    currentRevision,
    updateRevision: update,
  });
}
