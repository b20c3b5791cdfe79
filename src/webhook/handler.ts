import { once, setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { readLive } from '../cluster/live-children.ts';
import type { WatchedCluster } from '../cluster/watched-cluster.ts';
import {
  beginReview,
  respond,
  type AdmissionRequest,
  type AdmissionResponse,
  type Reviewed,
} from '../core/admission/review.ts';
import type { Children } from '../core/model/child.ts';
import { messageOf } from '../lib/text.ts';
import type { Metrics } from '../telemetry/metrics.ts';

export interface HandlerParts {
  cluster: WatchedCluster;
  metrics: Metrics;
  log: Logger;
  dryRun: boolean;
}

async function review(
  { cluster }: HandlerParts,
  request: AdmissionRequest,
  signal: AbortSignal,
): Promise<Reviewed & { failed?: boolean }> {
  const timeUp = once(signal, 'abort').then(() => Promise.reject(new Error('time ran out')));
  timeUp.catch(() => undefined);
  let children: Children | undefined;
  let failure: string | undefined;
  const note = (error: unknown): undefined => {
    failure = signal.aborted ? 'time ran out' : messageOf(error);
  };

  await Promise.race([cluster.synced, timeUp]).catch(note);
  const around = cluster.admissionContext();
  // Until the caches are full, a workload that has opted in through a Rollout would look as if it had opted out.
  if (failure !== undefined && around.kinds.some(({ isArgo }) => isArgo)) throw new Error('swell is still starting');
  const { wanted, finish } = beginReview(request, around);
  if (failure === undefined)
    children = await Promise.race([readLive(cluster.liveSource(signal), wanted), timeUp]).catch(note);
  const reviewed = finish(children);
  if (failure === undefined || wanted.length === 0) return reviewed;
  const warning = `could not read the children (${failure}), so this write is not stamped or held; the reconciler will catch up`;
  return { ...reviewed, failed: true, warnings: [warning, ...reviewed.warnings] };
}

/** Request in, response out. It always allows, and answers within `budget` milliseconds. */
export async function admit(
  parts: HandlerParts,
  request: AdmissionRequest,
  budget: number,
): Promise<AdmissionResponse> {
  const { metrics, log, dryRun } = parts;
  const stopTimer = metrics.admissionTime.startTimer();
  const deadline = new AbortController();
  setMaxListeners(0, deadline.signal);
  const timer = setTimeout(() => deadline.abort(), budget);
  const reviewed = await review(parts, request, deadline.signal).catch(
    (error: unknown): Reviewed & { failed: boolean } => ({
      failed: true,
      warnings: [`left this workload as it is: ${messageOf(error)}`],
    }),
  );
  clearTimeout(timer);

  const answer = respond(request, reviewed);
  const action = answer.response.patch === undefined ? undefined : reviewed.decision?.change?.action;
  const done = action === 'hold' ? 'held' : answer.response.patch ? 'patched' : 'unchanged';
  const workload = [request.kind?.kind, request.namespace, request.object?.metadata?.name].join('/');
  if (reviewed.failed) log.warn({ workload }, reviewed.warnings[0]);
  metrics.admissions.inc({ result: reviewed.failed ? 'error' : done });
  stopTimer();
  if (!dryRun) return answer;
  if (answer.response.patch)
    log.info({ workload, action, dryRun }, `would ${action === 'hold' ? 'hold' : 'patch'} on admission`);
  return respond(request, { warnings: [] });
}
