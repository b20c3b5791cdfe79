import { formatDuration } from '../../lib/duration.ts';
import { listSome, printable } from '../../lib/text.ts';
import { Annotation, type Notice } from '../model/names.ts';
import type { Options } from '../policy/options.ts';
import type { Policy } from '../policy/policy.ts';
import { flapping, undoneUntil, type History } from './back-off.ts';
import { stageWait, type StagedReaders } from './stages.ts';

export interface Peers {
  staged: StagedReaders;
  /** Whether the fleet-wide limits let this workload go, or which of them does not. */
  turn: 'go' | 'rate' | 'cap';
}

export const NO_PEERS: Peers = { staged: () => [], turn: 'go' };

export interface Wait {
  cause: 'paused' | 'annotation' | 'settle' | 'back-off' | 'stage' | 'halted' | 'window' | 'turn';
  reason: string;
  until?: number;
  /** The key of the workload that it waits for. */
  peer?: string;
}

export interface Pace {
  wait?: Wait;
  notices: Notice[];
  restless: boolean;
}

interface Due {
  policy: Policy;
  options: Options;
  history: History;
  peers: Peers;
  /** Labels of the children that changed. */
  children: string[];
  cause: string;
  now: number;
}

export const STAMP_UNDONE: Notice = {
  reason: 'StampUndone',
  message: `Something keeps undoing swell's changes, so swell backs off. Make it ignore ${Annotation.stamp} and the swell/ annotations`,
};

function waitNotice(wait: Wait, { cause, children, policy }: Due): Notice[] {
  if (wait.cause === 'halted') {
    const message = `The rollout is ${wait.reason}. Fix or revert ${printable(listSome(children)) || 'the change'} to go on`;
    return [{ reason: 'RolloutHalted', message, milestone: { step: 'halted', children } }];
  }
  // Short waits are not worth an Event, and those on a peer would make one for each of its phases.
  if (wait.cause === 'settle' || wait.cause === 'turn' || wait.cause === 'back-off') return [];
  const reason = wait.cause === 'stage' ? `waiting for the stages below ${policy.stage ?? 0}` : wait.reason;
  return [{ reason: 'RolloutPending', message: `A rollout is due (${cause}), but is ${reason}` }];
}

/** Decides whether a rollout that is due may start now. */
export function pace(due: Due): Pace {
  const { policy, options, history, peers, children, now } = due;
  const { since = now, burstSince = now } = history.due ?? {};
  const quietAt = (history.changedAt ?? now) + policy.settle;
  const patienceEnds = burstSince + Math.max(options.settleMax, policy.settle);
  const restless = now >= patienceEnds && now < quietAt;
  const flap = flapping(history, children, options);
  const undone = undoneUntil(history, options);

  const notices: Notice[] = undone === undefined ? [] : [STAMP_UNDONE];
  if (restless || (flap && flap.until > now)) {
    const message = `${printable(listSome(flap?.children ?? children))} keeps changing, so rollouts are spaced out. The last value will be delivered`;
    notices.push({ reason: 'ConfigFlapping', message });
  }

  const timed = (cause: Wait['cause'], until: number | undefined, reason: string): Wait | undefined =>
    until !== undefined && until > now ? { cause, reason, until } : undefined;
  const when = (condition: boolean, cause: Wait['cause'], reason: string): Wait | undefined =>
    condition ? { cause, reason } : undefined;
  const outsideWindow = (): Wait | undefined => {
    const opens = policy.window?.(now) ?? now;
    const at = Number.isFinite(opens)
      ? `opens at ${new Date(opens).toISOString().replace('.000', '')}`
      : 'never opens again';
    return timed('window', opens, `outside its window, which ${at}`);
  };
  const wait =
    when(options.paused, 'paused', 'paused for the whole fleet by --paused') ??
    when(policy.paused, 'paused', `paused by ${Annotation.paused}`) ??
    when(policy.unreadableGate !== undefined, 'annotation', `waiting, because ${policy.unreadableGate ?? ''}`) ??
    timed('back-off', undone, 'backing off, because something keeps undoing the stamp') ??
    timed('back-off', flap?.until, 'backing off, because its configuration keeps changing') ??
    timed('settle', Math.min(quietAt, patienceEnds), 'settling') ??
    timed('settle', since + policy.delay, `waiting out its pause period of ${formatDuration(policy.delay)}`) ??
    stageWait(policy.stage, children, peers.staged) ??
    outsideWindow() ??
    when(
      peers.turn !== 'go',
      'turn',
      `waiting for its turn under ${peers.turn === 'cap' ? '--max-in-flight' : '--update-rate'}`,
    );
  return { wait, restless, notices: wait ? [...notices, ...waitNotice(wait, due)] : notices };
}
