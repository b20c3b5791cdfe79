import { asMap, asObject, asString, asStrings, parseJsonObject } from '../../lib/json.ts';
import { formatTime, parseTime, wholeSecond } from '../../lib/time.ts';
import { byFirst } from '../workload/child.ts';
import { waitCauses, type WaitCause } from '../workload/names.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import { formatMoment, parseMoment, type Moment } from './moment.ts';

/** A time in which live content differed from what the template stands for. A container that started then got it. */
export interface Drift {
  since: Moment;
  /** Unset while it still differs. */
  until?: number;
  /** The template was another one meanwhile, so a pod that was created as it ended came after it. */
  wasAway?: boolean;
  children: string[];
  /** The containers that would have got that content. Unset for all. */
  containers?: string[];
}

/** Live content of one child that is kept from the workload. */
export interface Withheld {
  /** The record's entry for the keys that are read. */
  print: string;
  /** The name of a ConfigMap's snapshot, which still matches when the keys read or the hash key change. */
  snapshot?: string;
}

export interface Rejection extends Withheld {
  reason: string;
  keys: string[];
  /** Unset until it has been announced. */
  at?: number;
}

export interface Halt extends Withheld {
  /** The key of the workload that failed, and its stage. */
  by: string;
  stage: number;
}

/** What a new leader, the webhook and `status` could not otherwise know of a rollout that waits. */
export interface Waiting {
  for?: WaitCause;
  reason?: string;
  /** Unset if the webhook wrote it, which has no clock. */
  since?: number;
  drift?: Drift;
  /** Names the live content of all children while it waits. `swell approve` copies it to `approved`. */
  content?: string;
  approved?: string;
  /** By label. */
  rejected?: ReadonlyMap<string, Rejection>;
  halted?: ReadonlyMap<string, Halt>;
  /** The latest snapshots that were rolled back, which an undo must not bring back. */
  failed?: readonly string[];
}

function parseWithheld<T>(value: unknown, rest: (json: Record<string, unknown>) => T): Map<string, Withheld & T> {
  return asMap(value, (member) => {
    const json = asObject(member) ?? {};
    const print = asString(json.print);
    return print === undefined ? undefined : { print, snapshot: asString(json.snapshot), ...rest(json) };
  });
}

function formatWithheld<T extends Withheld>(
  entries: ReadonlyMap<string, T> | undefined,
  rest: (entry: T) => object,
): object | undefined {
  const members = [...(entries ?? [])]
    .sort(byFirst)
    .map(([label, one]) => [label, { print: one.print, snapshot: one.snapshot, ...rest(one) }] as const);
  return members.length > 0 ? Object.fromEntries(members) : undefined;
}

export function readWaiting({ waiting }: OwnedFields): Waiting {
  const json = parseJsonObject(waiting);
  if (!json) return {};
  const drift = asObject(json.drift);
  const since = parseMoment(drift?.since);
  return {
    for: waitCauses.find((cause) => cause === json.for),
    reason: asString(json.reason),
    since: parseTime(json.since),
    drift: since && {
      since,
      until: parseTime(drift?.until),
      wasAway: drift?.wasAway === true || undefined,
      children: asStrings(drift?.children),
      containers: drift?.containers === undefined ? undefined : asStrings(drift.containers),
    },
    content: asString(json.content),
    approved: asString(json.approved),
    rejected: parseWithheld(json.rejected, ({ reason, keys, at }) => ({
      reason: asString(reason) ?? '',
      keys: asStrings(keys),
      at: parseTime(at),
    })),
    halted: parseWithheld(json.halted, ({ by, stage }) => ({ by: asString(by) ?? '', stage: Number(stage) || 0 })),
    failed: asStrings(json.failed),
  };
}

/**
 * With nothing to say, it is left out if it never was there, and is otherwise `{}`. A Deployment's annotations are
 * copied to its ReplicaSet and never taken off there, so `kubectl rollout undo` would bring a removed one back.
 */
export function writeWaiting(waiting: Waiting, stored: string | undefined): string | undefined {
  const { drift } = waiting;
  const text = JSON.stringify({
    for: waiting.for,
    reason: waiting.reason,
    since: formatTime(waiting.since),
    drift: drift && {
      since: formatMoment(drift.since),
      until: formatTime(drift.until),
      wasAway: drift.wasAway,
      children: drift.children,
      containers: drift.containers,
    },
    content: waiting.content,
    approved: waiting.approved,
    rejected: formatWithheld(waiting.rejected, ({ reason, keys, at }) => ({ reason, keys, at: formatTime(at) })),
    halted: formatWithheld(waiting.halted, ({ by, stage }) => ({ by, stage })),
    failed: waiting.failed?.length ? waiting.failed : undefined,
  });
  return text === '{}' && stored === undefined ? undefined : text;
}

/** The start of a wait stays as long as its cause does. */
export function waitingFor(before: Waiting, cause: WaitCause | undefined, reason?: string, now?: number): Waiting {
  const since = cause && ((cause === before.for ? before.since : undefined) ?? (now ? wholeSecond(now) : undefined));
  return { ...before, for: cause, reason: cause && reason, since };
}
