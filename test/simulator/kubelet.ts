import type { Json } from '../../scripts/control-plane/api.ts';
import { sourcesOf, valuesOf } from '../../scripts/control-plane/container-sources.ts';
import { Container, type Launch } from './container.ts';
import { hasFailed, isTerminating } from './pods.ts';
import { conductOf, conducts, type Program, type Start } from './programs.ts';
import type { Store } from './store.ts';

/** How long it takes to set up a pod, and to stop one. */
const SETUP_TIME = 1000;

interface Sandbox {
  containers: Container[];
  setUpAt: number;
  stoppedAt?: number;
}

/** The pod's conditions with these facts. One that stays as it was keeps its time. */
export function withConditions({ status }: Json, facts: Record<string, boolean>, time: string): Json[] {
  const conditions = new Map<string, Json>(status.conditions?.map((one) => [one.type, one]));
  for (const [type, holds] of Object.entries(facts)) {
    const value = holds ? 'True' : 'False';
    if (conditions.get(type)?.status !== value) conditions.set(type, { type, status: value, lastTransitionTime: time });
  }
  return [...conditions.values()];
}

/** Runs the containers of all nodes. Each reads its ConfigMaps and Secrets whenever it starts. */
export class Kubelet {
  /** Every start of a container so far. */
  readonly starts: Start[] = [];
  /** By the pod's label `app`. */
  readonly programs = new Map<string, Program | undefined>();
  private readonly sandboxes = new Map<string, Sandbox>();

  constructor(private readonly store: Store) {}

  /** Brings the pod up to date, and gives the time at which to do so again. */
  sync(pod: Json, node: 'healthy' | 'stalled' | 'crashing'): number {
    const { now } = this.store.clock;
    const sandbox = this.sandboxOf(pod);
    if (isTerminating(pod)) {
      sandbox.stoppedAt ??= now + SETUP_TIME;
      if (now < sandbox.stoppedAt) return sandbox.stoppedAt;
      this.store.remove(pod);
      return Infinity;
    }
    if (hasFailed(pod)) return Infinity;
    if (sandbox.containers.some(({ evictedAt }) => now >= evictedAt)) {
      this.evict(pod);
      return Infinity;
    }
    let next = now < sandbox.setUpAt ? sandbox.setUpAt : Infinity;
    const isSetUp =
      sandbox.containers[0]!.hasStarted || (now >= sandbox.setUpAt && node !== 'stalled' && this.canMount(pod));
    for (const container of isSetUp ? sandbox.containers : []) {
      next = Math.min(next, container.advance(now, this.launcher(pod, container.spec, node === 'crashing')));
      if (container.isInit && !container.hasCompleted) break;
    }
    this.report(pod);
    return next;
  }

  /** Kills a container once, as a passing fault would. */
  kill(pod: Json, name: string) {
    const container = this.sandboxOf(pod).containers.find(({ spec }) => spec.name === name)!;
    container.exit(this.store.clock.now, 137);
    this.report(pod);
  }

  evict(pod: Json) {
    for (const container of this.sandboxOf(pod).containers) container.terminate(this.store.clock.now, 137);
    const message = 'Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.';
    this.report(pod, { phase: 'Failed', reason: 'Evicted', message });
  }

  private sandboxOf({ metadata, spec: { initContainers = [], containers } }: Json): Sandbox {
    if (!this.sandboxes.has(metadata.uid)) {
      const reason = initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating';
      this.sandboxes.set(metadata.uid, {
        containers: [...initContainers, ...containers].map(
          (spec) => new Container(spec, initContainers.includes(spec), reason),
        ),
        setUpAt: this.store.clock.now + SETUP_TIME,
      });
    }
    return this.sandboxes.get(metadata.uid)!;
  }

  private canMount(pod: Json) {
    return this.sandboxOf(pod)
      .containers.flatMap(({ spec }) => sourcesOf(spec, pod.spec))
      .every((source) => source.via !== 'volume' || valuesOf(source, this.store.get(source.kind, source.name)));
  }

  private launcher({ metadata, spec }: Json, container: Json, isNodeCrashing: boolean): Launch {
    return (restarts) => {
      const { name, image } = container;
      if (image.includes('unpullable')) return 'ImagePullBackOff';
      const read: Start['read'] = {};
      for (const source of sourcesOf(container, spec)) {
        const object = this.store.get(source.kind, source.name);
        if (source.via === 'env' && !valuesOf(source, object)) return 'CreateContainerConfigError';
        for (const key of source.keys ?? Object.keys(object?.data ?? {})) {
          const [value] = valuesOf({ ...source, keys: [key] }, object) ?? [];
          if (value !== undefined) read[key] = value;
        }
      }
      const where = { app: metadata.labels.app, pod: metadata.name, podUid: metadata.uid, node: spec.nodeName };
      const start = { at: this.store.clock.elapsed, ...where, container: name, image, restarts, read };
      this.starts.push(start);
      return isNodeCrashing ? conducts.fatal : conductOf(start, this.programs.get(start.app));
    };
  }

  private report(pod: Json, more: Json = {}) {
    const { now, timestamp } = this.store.clock;
    const { containers } = this.sandboxOf(pod);
    const [init, main] = [containers.filter(({ isInit }) => isInit), containers.filter(({ isInit }) => !isInit)];
    const areReady = main.every((one) => one.isReady(now));
    const isAdmitted = areReady && !main.some(({ failsReadinessGate }) => failsReadinessGate);
    const gates: Json[] = pod.spec.readinessGates ?? [];
    const facts = {
      Initialized: init.every(({ hasCompleted }) => hasCompleted),
      ContainersReady: areReady,
      Ready: gates.length > 0 ? isAdmitted : areReady,
      ...Object.fromEntries(gates.map(({ conditionType }) => [conditionType, isAdmitted])),
    };
    this.store.setStatus(pod, {
      phase: main.every(({ hasStarted }) => hasStarted) ? 'Running' : 'Pending',
      startTime: pod.status.startTime ?? timestamp,
      conditions: withConditions(pod, facts, timestamp),
      initContainerStatuses: init.length > 0 ? init.map((one) => one.status(now)) : undefined,
      containerStatuses: main.map((one) => one.status(now)),
      ...more,
    });
  }
}
