import { Cron } from 'croner';
import { messageOf } from './text.ts';

/** When a rollout may next start: now, if the window is open. */
export type Window = (now: number) => number;

const MINUTE = 60_000;

/** Parses `[CRON_TZ=Zone] MINUTE HOUR DAY MONTH WEEKDAY`, or says why it cannot. The default zone is UTC. */
export function parseWindow(text: string): Window | string {
  const words = text.trim().split(/\s+/);
  const zone = /^(?:CRON_)?TZ=(.*)$/i.exec(words[0] ?? '')?.[1];
  const fields = zone === undefined ? words : words.slice(1);
  if (fields.length !== 5) return `it needs 5 fields (minute, hour, day, month, weekday) and has ${fields.length}`;
  if (text.length > 500) return 'it is longer than 500 characters';
  // The library takes a pattern with a colon for a date, and would answer about that.
  if (fields.some((field) => field.includes(':'))) return 'a field has a colon';
  try {
    new Intl.DateTimeFormat('en', { timeZone: zone ?? 'UTC' });
  } catch {
    return 'its time zone is unknown';
  }
  try {
    const cron = new Cron(fields.join(' '), { timezone: zone ?? 'UTC', mode: '5-part', sloppyRanges: true });
    if (!cron.nextRun(new Date(0))) return 'it names no minute that exists';
    return (now) => {
      const next = cron.nextRun(new Date(now - (now % MINUTE) - 1000));
      return Math.max(now, next?.getTime() ?? Infinity);
    };
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: /, '');
  }
}
