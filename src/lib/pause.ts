import { setTimeout as sleep } from 'node:timers/promises';

/** A sleep that an abort ends early, with no error, for loops that check the signal themselves. */
export function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}
