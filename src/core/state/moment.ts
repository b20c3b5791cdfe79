import { asString } from '../../lib/json.ts';
import { formatTime, parseTime } from '../../lib/time.ts';

/** A whole second. If it is that of a write, the write's resource version tells what came before it in that second. */
export interface Moment {
  time: number;
  version?: number;
}

export function parseMoment(value: unknown): Moment | undefined {
  const [text, version] = asString(value)?.split(' ') ?? [];
  const time = parseTime(text);
  return time === undefined ? undefined : { time, version: Number(version) || undefined };
}

export function formatMoment(moment: Moment | undefined): string | undefined {
  return moment && [formatTime(moment.time), moment.version].filter(Boolean).join(' ');
}

export function earliest(moments: readonly Moment[]): Moment | undefined {
  return moments.toSorted((a, b) => a.time - b.time || (a.version ?? 0) - (b.version ?? 0))[0];
}
