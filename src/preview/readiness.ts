import { setTimeout as sleep } from 'node:timers/promises';
import { remark } from '../cli/shared/output.ts';
import { PREVIEW_TEMPLATE } from '../core/workload/names.ts';
import type { ContainerStatus, PodObject, WorkloadObject } from '../core/workload/objects.ts';
import { isActive } from '../core/workload/pod.ts';
import { deploymentProgress } from '../core/workload/progress.ts';
import type { Client } from '../kube/client.ts';
import { formatDuration } from '../lib/duration.ts';
import { selectorFor } from '../lib/text.ts';
import type { CloneObject } from './clone.ts';
import type { HttpRoute } from './gateway.ts';
import { nameOf } from './identity.ts';
import { listKind, targetOf } from './objects.ts';

const GATEWAY_PATIENCE = 15_000;

/** Asks until there is an answer, or the time is up. It asks at least once, and less often as time passes. */
export async function poll<T>(timeout: number, ask: () => Promise<T | undefined>): Promise<T | undefined> {
  const deadline = performance.now() + timeout;
  for (let interval = 100; ; interval = Math.min(1000, interval * 1.25)) {
    const answer = await ask();
    if (answer !== undefined || performance.now() >= deadline) return answer;
    await sleep(interval);
  }
}

interface Obstacle {
  text: string;
  /** Waiting longer will not help. */
  isFinal?: boolean;
}

function containerObstacle({ name = '', ready, restartCount = 0, state, lastState }: ContainerStatus): Obstacle[] {
  if (ready || state?.terminated?.exitCode === 0) return [];
  const { reason = '', message = '' }: { reason?: string; message?: string } = state?.waiting ?? {};
  const exitCode = (state?.terminated ?? lastState?.terminated)?.exitCode;
  if (exitCode !== undefined && (reason === 'CrashLoopBackOff' || restartCount > 1))
    return [{ text: `container ${name} keeps exiting, with code ${exitCode}`, isFinal: true }];
  if (!reason) return [{ text: `container ${name} is not ready` }];
  // The kubelet also gives a config error while its own cache is still filling.
  const isFinal =
    /^(ImagePullBackOff|InvalidImageName|ErrImageNeverPull)$/.test(reason) ||
    (reason === 'CreateContainerConfigError' && /not found|couldn't find key/.test(message));
  return [{ text: `container ${name} is in ${reason}${message && `: ${message.slice(0, 300)}`}`, isFinal }];
}

function podObstacle({ status }: PodObject): Obstacle | undefined {
  const conditions: { type?: string; status?: string; message?: string }[] = status?.conditions ?? [];
  const unscheduled = conditions.find((one) => one.type === 'PodScheduled' && one.status === 'False');
  if (unscheduled) return { text: `its pod cannot be scheduled: ${unscheduled.message ?? 'no reason is given'}` };
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].flatMap(
    containerObstacle,
  );
  return all.find(({ isFinal }) => isFinal) ?? all[0];
}

/** Says what it waits for as that changes, and gives the reason if the clone does not come up. */
export async function awaitClone(client: Client, clone: CloneObject, timeout: number): Promise<string | undefined> {
  const digest = clone.spec.template.metadata.annotations[PREVIEW_TEMPLATE];
  const selector = selectorFor(clone.spec.selector.matchLabels);
  let last = '';
  const outcome = await poll<{ failure?: string }>(timeout, async () => {
    const live = await client.get<WorkloadObject>(targetOf(clone));
    if (!live) return { failure: `deployment/${nameOf(clone)} was deleted` };
    const progress = deploymentProgress(live);
    if (progress.state === 'done' && progress.available > 0) return {};
    const pods = await listKind<PodObject>(client, 'Pod', clone.metadata?.namespace, selector);
    const pod = pods.find((one) => isActive(one) && one.metadata?.annotations?.[PREVIEW_TEMPLATE] === digest);
    const isReady = pod?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
    const { text, isFinal } = (pod && podObstacle(pod)) ?? {
      text: progress.obstacle ?? (isReady ? 'its pod is ready, and has to stay so' : 'its pod has not started'),
    };
    if (isFinal) return { failure: text };
    if (text !== last) remark(`Waiting for the clone: ${text}.`);
    last = text;
    return undefined;
  });
  return outcome ? outcome.failure : `after ${formatDuration(timeout)}, ${last}`;
}

/** Waits for as many parents as have accepted the user's own route, and says what is wrong if they do not. */
export async function awaitAcceptance(
  client: Client,
  original: HttpRoute,
  sibling: HttpRoute,
): Promise<string | undefined> {
  const accepting = ({ status }: HttpRoute, generation?: number): number =>
    (status?.parents ?? []).filter(({ conditions = [] }) => {
      const verdicts = conditions.filter(({ type }) => type === 'Accepted' || type === 'ResolvedRefs');
      const isCurrent = (seen = Infinity): boolean => seen >= (generation ?? 0);
      return verdicts.length > 0 && verdicts.every((one) => one.status === 'True' && isCurrent(one.observedGeneration));
    }).length;
  let live: HttpRoute | undefined;
  const isAccepted = await poll(GATEWAY_PATIENCE, async () => {
    live = await client.get<HttpRoute>(targetOf(sibling));
    return (live && accepting(live, live.metadata?.generation) >= accepting(original)) === true || undefined;
  });
  if (isAccepted) return undefined;
  const refusal = live?.status?.parents
    ?.flatMap((one) => one.conditions ?? [])
    .find(({ status }) => status === 'False');
  return `the gateway has not accepted httproute/${nameOf(sibling)}${refusal?.message ? `: ${refusal.message}` : ' yet'}`;
}
