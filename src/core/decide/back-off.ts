import type { Options } from '../policy/options.ts';

/** What one process remembers of a workload. Losing it only starts settle timers and back-off afresh. */
export interface History {
  /** The configuration that is due, with when it became due, when this run of changes began, and the last change. */
  due?: { signature: string; since: number; burstSince: number };
  changedAt?: number;
  /** For each child, the rollouts that it has caused since the workload was last quiet. */
  rolloutsByChild?: ReadonlyMap<string, number>;
  /** The last configuration written, and how many times in a row someone has undone it. */
  written?: { signature: string; at: number; undone: number };
}

const MAX_BACK_OFF = 300_000;
const FREE_ROLLOUTS = 5;
const FREE_UNDOINGS = 1;
const UNDOING_MEMORY = 3_600_000;

export function observe(history: History, signature: string, settle: number, options: Options, now: number): History {
  const { due, written } = history;
  if (due?.signature === signature) return history;
  const quietFor = now - (history.changedAt ?? -Infinity);
  const undone = written?.signature === signature && now - written.at < UNDOING_MEMORY ? written.undone + 1 : 0;
  return {
    due: { signature, since: due?.since ?? now, burstSince: due && quietFor < settle ? due.burstSince : now },
    changedAt: now,
    rolloutsByChild: quietFor < options.flapQuiet ? history.rolloutsByChild : undefined,
    written: written && { ...written, undone },
  };
}

/** `restless`: the children changed all through `--settle-max`, so they count as flapping at once. */
export function afterWrite(history: History, children: readonly string[], restless: boolean, now: number): History {
  const rolloutsByChild = new Map(history.rolloutsByChild);
  for (const child of children)
    rolloutsByChild.set(child, Math.max((rolloutsByChild.get(child) ?? 0) + 1, restless ? FREE_ROLLOUTS : 0));
  return {
    changedAt: history.changedAt,
    rolloutsByChild,
    written: { signature: history.due?.signature ?? '', at: now, undone: history.written?.undone ?? 0 },
  };
}

function backOff(history: History, step: number, options: Options): number {
  return (history.written?.at ?? 0) + Math.min(MAX_BACK_OFF, (options.flapQuiet / 6) * 2 ** Math.min(step, 30));
}

/** The children that keep changing, and until when they hold the workload back. */
export function flapping(
  history: History,
  children: readonly string[],
  options: Options,
): { children: string[]; until: number } | undefined {
  const rolloutsOf = (child: string): number => history.rolloutsByChild?.get(child) ?? 0;
  const noisy = children.filter((child) => rolloutsOf(child) >= FREE_ROLLOUTS);
  if (noisy.length === 0) return undefined;
  const until = backOff(history, Math.max(...noisy.map(rolloutsOf)) - FREE_ROLLOUTS, options);
  // Once the child has gone quiet there is no reason to sit out the rest.
  return { children: noisy, until: Math.min(until, (history.changedAt ?? 0) + options.flapQuiet) };
}

/** Until when to leave the workload be, if something keeps undoing what swell writes. */
export function undoneUntil(history: History, options: Options): number | undefined {
  const undone = history.written?.undone ?? 0;
  return undone > FREE_UNDOINGS ? backOff(history, undone - FREE_UNDOINGS - 1, options) : undefined;
}
