// `swell/revisions`: the rollouts before the current one.
import { asMap, asObject, asObjects, asString, asStrings, parseJsonObject } from '../../lib/json.ts';
import { formatTime, parseTime } from '../../lib/time.ts';
import type { PastRollout } from '../rollout/state.ts';

const MAX_BYTES = 8192;

type Changes = PastRollout['changes'];

export function parseChanges(value: unknown): Changes {
  return [...asMap(value, asObject)].map(([label, { keys, by }]) => ({
    label,
    keys: asStrings(keys),
    by: asString(by),
  }));
}

export function formatChanges(changes: Changes): object {
  return Object.fromEntries(
    changes.map(({ label, keys, by }) => [label, { keys: keys.length > 0 ? keys : undefined, by }]),
  );
}

export function parseHistory(text: string | undefined): PastRollout[] {
  return asObjects(parseJsonObject(text)?.earlier).map((json) => ({
    number: Number(json.number) || 0,
    started: parseTime(json.started),
    changes: parseChanges(json.changes),
    outcome: asString(json.outcome),
    failure: asString(json.failure),
    goesBack: asString(json.goesBack),
    pins: asString(json.pins),
  }));
}

export function writeHistory(history: readonly PastRollout[]): string | undefined {
  const earlier = history.map((one) => ({
    ...one,
    started: formatTime(one.started),
    changes: formatChanges(one.changes),
  }));
  let text = JSON.stringify({ earlier });
  while (earlier.length > 1 && text.length > MAX_BYTES) {
    earlier.shift();
    text = JSON.stringify({ earlier });
  }
  return earlier.length > 0 ? text : undefined;
}
