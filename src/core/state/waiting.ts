import { asObject, asString, asStrings, parseJsonObject } from '../../lib/json.ts';
import { formatTime, parseTime, wholeSecond } from '../../lib/time.ts';
import { waitCauses, type WaitCause } from '../model/names.ts';
import type { OwnedFields } from '../model/owned-fields.ts';
import { formatMoment, parseMoment, type Moment } from './moment.ts';

/** A time in which live content differed from what the template stands for. A container that started then got it. */
export interface Drift {
  since: Moment;
  /** Unset while it still differs. */
  until?: number;
  /** The template was another one meanwhile, so a pod that was created as it ended came after it. */
  wasAway?: boolean;
  children: string[];
}

/** What a new leader, the webhook and `status` could not otherwise know of a rollout that waits. */
export interface Waiting {
  for?: WaitCause;
  reason?: string;
  /** Unset if the webhook wrote it, which has no clock. */
  since?: number;
  drift?: Drift;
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
    },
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
    },
  });
  return text === '{}' && stored === undefined ? undefined : text;
}

/** The start of a wait stays as long as its cause does. */
export function waitingFor(before: Waiting, cause: WaitCause | undefined, reason?: string, now?: number): Waiting {
  const since = cause && ((cause === before.for ? before.since : undefined) ?? (now ? wholeSecond(now) : undefined));
  return { ...before, for: cause, reason: cause && reason, since };
}
