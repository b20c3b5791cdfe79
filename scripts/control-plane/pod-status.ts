import type { Json } from './api.ts';
import { sourcesOf, valuesOf, type Source } from './container-sources.ts';

// What a kubelet would report next. It keeps nothing outside the pod, so it carries on after an etcd restore.

/** `N` or `CONTAINER=N`: every container, or that one, is restarted until its `restartCount` is N. */
export const RESTART = 'simulated/restart';

/** The cluster at one instant. */
export interface Instant {
  time: number;
  revision: string;
  child: (source: Source) => Promise<Json>;
}

type Fate = 'serves' | 'broken' | 'crash' | 'fatal';

const timestamp = (time: number): string => new Date(time).toISOString().replace(/\.\d+/, '');
const fateOf = (status: Json): string | undefined => /^simulated:\/\/(\w+)/.exec(status.containerID ?? '')?.[1];
const statusesOf = ({ status }: Json): Json[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
];
const waiting = (status: Json, reason: string, message?: string): Json => ({
  ...status,
  ready: false,
  started: false,
  state: { waiting: { reason, message } },
});

function isAskedToRestart(pod: Json, { name, restartCount, state }: Json): boolean {
  const [count, container = name] = String(pod.metadata.annotations?.[RESTART]).split('=').reverse();
  return Boolean(state.running) && container === name && Number(count) > restartCount;
}

/** When a container next changes by itself. Times in a status are rounded down, hence the odd half second. */
function dueAt(status: Json): number {
  const { state, lastState, restartCount } = status;
  if (state.running && ['crash', 'fatal'].includes(fateOf(status) ?? ''))
    return Date.parse(state.running.startedAt) + 1500;
  if (state.waiting?.reason !== 'CrashLoopBackOff') return Infinity;
  // Far shorter than a kubelet's back-off, but it grows too, so that a forgotten pod costs few requests.
  return Date.parse(lastState.terminated.finishedAt) + 500 + 1000 * Math.min(10, Math.max(1, restartCount - 2));
}

/** When the node has to look at the pod again, even if the pod has not changed by then. */
export function nextLook(pod: Json, now: number): number {
  const statuses = statusesOf(pod);
  if (statuses.length === 0 || statuses.some((status) => isAskedToRestart(pod, status))) return now;
  const poll = now - Date.parse(pod.status.startTime) < 10_000 ? 250 : 1000;
  // Only a wait for a child has a message. Children are not watched, so the node asks for them again.
  const lacksChild = ({ state }: Json): boolean => state.waiting?.message !== undefined;
  return Math.min(...statuses.map((status) => (lacksChild(status) ? now + poll : dueAt(status))));
}

function exited(status: Json, exitCode: number, time: number): Json {
  const { containerID, state } = status;
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  return { terminated: { exitCode, reason, containerID, ...state.running, finishedAt: timestamp(time) } };
}

async function start(pod: Json, container: Json, status: Json, instant: Instant): Promise<Json> {
  if (/(^|\/)unpullable(:|$)/.test(container.image)) return waiting(status, 'ImagePullBackOff');
  const values: string[] = [];
  for (const source of sourcesOf(container, pod.spec)) {
    const given = valuesOf(source, await instant.child(source));
    if (!given && source.via === 'env') return waiting(status, 'CreateContainerConfigError', notFound(source));
    // A volume that is already mounted keeps its files when their source goes.
    values.push(...(given ?? [fateOf(status) ?? '']));
  }
  const fate: Fate = (['fatal', 'crash', 'broken'] as const).find((one) => values.includes(one)) ?? 'serves';
  const restartCount = Number(status.restartCount) + (status.containerID ? 1 : 0);
  return {
    ...status,
    // `startedAt` is too coarse to place a start among etcd's writes, so the ID ends in the revision of that moment.
    containerID: `simulated://${fate}-${String(container.name)}-${restartCount}@${instant.revision}`,
    restartCount,
    ready: fate === 'serves' || fate === 'crash',
    started: true,
    state: { running: { startedAt: timestamp(instant.time) } },
  };
}

const notFound = ({ kind, name }: Source): string => `${kind.toLowerCase()} "${name}" or a key of it not found`;

async function advance(pod: Json, container: Json, status: Json, instant: Instant): Promise<Json> {
  const { state } = status;
  const { time } = instant;
  if (isAskedToRestart(pod, status))
    return start(pod, container, { ...status, lastState: exited(status, 137, time) }, instant);
  if (state.running && dueAt(status) <= time)
    return { ...waiting(status, 'CrashLoopBackOff'), lastState: exited(status, 1, time) };
  const backsOff = state.waiting?.reason === 'CrashLoopBackOff' && dueAt(status) > time;
  return state.waiting && !backsOff ? start(pod, container, status, instant) : status;
}

/** A kubelet sets up every volume that any container mounts before it starts the first one. */
async function unmountable(pod: Json, containers: Json[], instant: Instant): Promise<Source | undefined> {
  if (statusesOf(pod).some(({ containerID }) => containerID)) return undefined;
  for (const source of containers.flatMap((container) => sourcesOf(container, pod.spec))) {
    if (source.via === 'volume' && !valuesOf(source, await instant.child(source))) return source;
  }
  return undefined;
}

function withConditions(old: Json[], facts: Record<string, boolean>, time: number): Json[] {
  const own = Object.entries(facts).map(([type, holds]) => {
    const status = holds ? 'True' : 'False';
    const same = old.find((condition) => condition.type === type && condition.status === status);
    return same ?? { type, status, lastTransitionTime: timestamp(time) };
  });
  return [...own, ...old.filter(({ type }) => !(type in facts))];
}

export async function nextStatus(pod: Json, instant: Instant): Promise<Json> {
  const { initContainers = [], containers } = pod.spec;
  const missing = await unmountable(pod, [...initContainers, ...containers], instant);
  let initialized = true;
  const next = async (container: Json): Promise<Json> => {
    const { name, image } = container;
    const fresh = { name, image, imageID: '', restartCount: 0, lastState: {} };
    const reason = initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating';
    const status = statusesOf(pod).find((one) => one.name === name) ?? waiting(fresh, reason);
    if (missing) return waiting(status, reason, notFound(missing));
    return initialized || status.containerID ? await advance(pod, container, status, instant) : waiting(status, reason);
  };

  const initContainerStatuses: Json[] = [];
  for (const container of initContainers) {
    let status = await next(container);
    const isSidecar = container.restartPolicy === 'Always';
    if (!isSidecar && status.state.running) {
      const ends = fateOf(status) === 'serves';
      status = { ...status, ready: ends, ...(ends && { started: false, state: exited(status, 0, instant.time) }) };
    }
    initialized &&= Boolean(isSidecar ? status.containerID : status.state.terminated);
    initContainerStatuses.push(status);
  }
  const containerStatuses: Json[] = [];
  for (const container of containers) containerStatuses.push(await next(container));

  const ready = [...initContainerStatuses, ...containerStatuses].every((status) => status.ready);
  const facts = { Ready: ready, ContainersReady: ready, Initialized: initialized };
  return {
    ...pod.status,
    phase: containerStatuses.every(({ containerID }) => containerID) ? 'Running' : 'Pending',
    startTime: pod.status.startTime ?? timestamp(instant.time),
    conditions: withConditions(pod.status.conditions ?? [], facts, instant.time),
    ...(initContainers.length > 0 && { initContainerStatuses }),
    containerStatuses,
  };
}
