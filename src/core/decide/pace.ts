import { formatDuration } from '../../lib/duration.ts';
import { listSome, printable } from '../../lib/text.ts';
import { formatTime } from '../../lib/time.ts';
import type { Notice, WaitCause } from '../workload/names.ts';
import { flapping, STAMP_UNDONE, undoneUntil } from './back-off.ts';
import type { DecisionContext } from './context.ts';
import type { Wait } from './decision.ts';
import { restartLoopNotice, type Echoes } from './restart-loop.ts';
import { NO_STAGES, stageWait, type StagedReaders } from './stages.ts';
import { haltWait } from './withhold.ts';

export interface Peers {
  staged: StagedReaders;
  /** Whether the fleet-wide limits let this workload go, or which of them does not. */
  turn: 'go' | 'rate' | 'cap';
}

const NO_PEERS: Peers = { staged: NO_STAGES, turn: 'go' };

export interface Pace {
  wait?: Wait;
  notices: Notice[];
  restless: boolean;
  recheckAt?: number;
}

/** After this long, a wait that is usually short gets an Event too. */
const LONG_WAIT = 60_000;

export function waitNotice(wait: Wait, children: string[], cause: string): Notice {
  if (wait.needsPerson)
    return {
      reason: 'StageEmpty',
      message: `A rollout is due (${cause}), but is ${wait.reason}. Scale that up, or use swell approve`,
    };
  if (wait.cause !== 'halted')
    return { reason: 'RolloutPending', message: `A rollout is due (${cause}), but is ${wait.summary ?? wait.reason}` };
  const message = `The rollout is ${wait.reason}. Fix or revert ${printable(listSome(children)) || 'the change'} to go on`;
  return { reason: 'RolloutHalted', message, milestone: { step: 'halted', children } };
}

function windowWait({ policy, now }: DecisionContext): Wait | undefined {
  const until = policy.window?.(now) ?? now;
  const at = Number.isFinite(until) ? `opens at ${formatTime(until)}` : 'never opens again';
  return until > now ? { cause: 'window', reason: `outside its window, which ${at}`, until } : undefined;
}

/** Decides whether a rollout that is due for these children may start now. */
export function pace(context: DecisionContext, children: string[], cause: string, echoes: Echoes): Pace {
  const { policy, options, history, peers = NO_PEERS, now, uptime } = context;
  const { since = uptime, burstSince = uptime } = history.due ?? {};
  const quietAt = (history.changedAt ?? uptime) + policy.settle;
  const patienceEnds = burstSince + Math.max(options.settleMax, policy.settle);
  const restless = uptime >= patienceEnds && uptime < quietAt;
  const flap = flapping(history, children, options);
  const undone = undoneUntil(history.written, options);

  const notices: Notice[] = undone === undefined ? [] : [STAMP_UNDONE];
  if (restless || (flap && flap.until > uptime)) {
    const message = `${printable(listSome(flap?.children ?? children))} keeps changing, so rollouts are spaced out. The last value will be delivered`;
    notices.push({ reason: 'ConfigFlapping', message });
  }

  const timed = (why: WaitCause, end: number | undefined, reason: string): Wait | undefined =>
    end !== undefined && end > uptime ? { cause: why, reason, until: now + end - uptime } : undefined;
  const when = (condition: boolean, why: WaitCause, reason: string): Wait | undefined =>
    condition ? { cause: why, reason } : undefined;
  // These are what `swell approve` passes.
  const gate = (wait: Wait | undefined): Wait | undefined => (context.approved ? undefined : wait);
  const wait =
    gate(
      when(options.paused, 'paused', 'paused for the whole fleet by --paused') ??
        when(policy.pausedBy !== undefined, 'paused', policy.pausedBy ?? '') ??
        when(policy.unreadableGate !== undefined, 'annotation', `waiting, because ${policy.unreadableGate ?? ''}`) ??
        echoes.wait,
    ) ??
    timed('back-off', undone, 'backing off, because something keeps undoing the stamp') ??
    timed('back-off', flap?.until, 'backing off, because its configuration keeps changing') ??
    timed('settle', Math.min(quietAt, patienceEnds), 'settling') ??
    timed('settle', since + policy.delay, `waiting out its pause period of ${formatDuration(policy.delay)}`) ??
    gate(haltWait(context, children) ?? stageWait(context, children) ?? windowWait(context)) ??
    when(
      peers.turn !== 'go',
      'turn',
      `waiting for its turn under ${peers.turn === 'cap' ? '--max-in-flight' : '--update-rate'}`,
    );
  if (!wait) return { restless, notices };

  const quietFor = wait.cause === 'settle' || wait.cause === 'turn' ? since + LONG_WAIT - uptime : 0;
  if (wait.cause === 'loop') notices.push(restartLoopNotice(context.workload, echoes));
  else if (quietFor <= 0 && wait.cause !== 'back-off') notices.push(waitNotice(wait, children, cause));
  return {
    wait,
    restless,
    notices,
    recheckAt: Math.min(wait.until ?? Infinity, quietFor > 0 ? now + quietFor : Infinity),
  };
}
