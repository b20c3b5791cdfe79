import type { Json } from '../../scripts/control-plane/api.ts';
import { isReady } from '../fixtures/manifests.ts';
import {
  createPod,
  hasFailed,
  isAvailable,
  isTerminating,
  podCount,
  revisionOf,
  targetNodeOf,
  type Pass,
} from './pods.ts';
import { templateHash, updateRevision } from './revisions.ts';

/** The DaemonSet controller, with no surge. Its pods tolerate every taint, so a dead node still counts. */
export function syncDaemonSet(pass: Pass, set: Json) {
  const { store, nodes } = pass;
  const { template, updateStrategy } = set.spec;
  updateRevision(store, set);
  const revision = templateHash(template);
  const isUp = (pod: Json) => isAvailable(pass, pod, set);

  for (const pod of store.ownedBy(set, 'Pod'))
    if (hasFailed(pod) || !nodes.includes(targetNodeOf(pod)!)) store.delete(pod);
  const taken = store.ownedBy(set, 'Pod').map(targetNodeOf);
  for (const nodeName of nodes) if (!taken.includes(nodeName)) createPod(store, set, template, { revision, nodeName });

  const pods = store.ownedBy(set, 'Pod').filter((pod) => nodes.includes(targetNodeOf(pod)!));
  if (updateStrategy.type === 'RollingUpdate') {
    const allowed = podCount(updateStrategy.rollingUpdate.maxUnavailable, nodes.length, Math.ceil);
    const room = allowed - pods.filter((pod) => isTerminating(pod) || !isUp(pod)).length;
    const old = pods.filter((pod) => revisionOf(pod) !== revision && !isTerminating(pod));
    // An old pod that is unavailable is replaced whatever the limit.
    for (const pod of [...old.filter((one) => !isUp(one)), ...old.filter(isUp).slice(0, Math.max(0, room))])
      store.delete(pod);
  }

  const numberAvailable = pods.filter(isUp).length;
  store.setStatus(set, {
    observedGeneration: set.metadata.generation,
    desiredNumberScheduled: nodes.length,
    currentNumberScheduled: pods.length,
    updatedNumberScheduled: pods.filter((pod) => revisionOf(pod) === revision).length,
    numberReady: pods.filter(isReady).length,
    numberAvailable,
    numberUnavailable: nodes.length - numberAvailable,
  });
}
