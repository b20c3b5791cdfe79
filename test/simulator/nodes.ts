import type { Json } from '../../scripts/control-plane/api.ts';
import { withConditions, type Kubelet } from './kubelet.ts';
import { isActive, targetNodeOf } from './pods.ts';
import type { Store } from './store.ts';

/**
 * - `full`: its pods run on, and it has no room for another.
 * - `crashing`: every container that starts there exits.
 * - `stalled`: it takes pods and removes them, but starts none.
 * - `dead`: its kubelet is silent. Its pods are not Ready, and one that is deleted stays terminating.
 * - `missing`: it is not in the cluster, nor are its pods.
 */
export type NodeState = 'healthy' | 'full' | 'crashing' | 'stalled' | 'dead' | 'missing';

const TOLERATION = 300_000;

/** The scheduler, and what the control plane does about a node that has gone. */
export class Nodes {
  private readonly nodes = new Map<string, { state: NodeState; since: number }>();

  constructor(
    private readonly store: Store,
    private readonly kubelet: Kubelet,
    count: number,
  ) {
    for (let number = 1; number <= count; number++) this.set(`node-${number}`, 'healthy');
  }

  get names() {
    return [...this.nodes.keys()];
  }

  get present() {
    return this.names.filter((name) => this.nodes.get(name)!.state !== 'missing');
  }

  set(name: string, state: NodeState) {
    this.nodes.set(name, { state, since: this.store.clock.now });
  }

  /** Does what is due for one pod, and gives the time at which to look again. */
  sync(pod: Json): number {
    const { store } = this;
    const node = this.nodes.get(pod.spec.nodeName);
    if (!node) this.schedule(pod);
    else if (node.state === 'missing') store.remove(pod);
    else if (node.state !== 'dead') return this.kubelet.sync(pod, node.state === 'full' ? 'healthy' : node.state);
    else {
      // The containers' statuses stay as the kubelet last reported them.
      store.setStatus(pod, { ...pod.status, conditions: withConditions(pod, { Ready: false }, store.clock.timestamp) });
      if (targetNodeOf(pod)) return Infinity;
      if (store.clock.now < node.since + TOLERATION) return node.since + TOLERATION;
      store.delete(pod);
    }
    return Infinity;
  }

  private schedule(pod: Json) {
    const { store } = this;
    if (pod.spec.schedulerName !== 'default-scheduler') return;
    const target = targetNodeOf(pod);
    const fits = (name: string) => {
      const { state } = this.nodes.get(name)!;
      return !['full', 'missing'].includes(state) && (target ? name === target : state !== 'dead');
    };
    const pods = store.list('Pod').filter(isActive);
    const loadOf = (name: string) => pods.filter(({ spec }) => spec.nodeName === name).length;
    const [nodeName] = this.names.filter(fits).sort((a, b) => loadOf(a) - loadOf(b));
    const [scheduled] = withConditions(pod, { PodScheduled: nodeName !== undefined }, store.clock.timestamp);
    if (nodeName)
      store.put({ ...pod, spec: { ...pod.spec, nodeName }, status: { ...pod.status, conditions: [scheduled] } });
    else store.setStatus(pod, { ...pod.status, conditions: [{ ...scheduled, reason: 'Unschedulable' }] });
  }
}
