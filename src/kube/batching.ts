import type { Readable } from 'node:stream';

const BUSY_CHUNKS = 20;
const BUSY_WITHIN = 500;
const PAUSE = 100;
const BACKLOG_BYTES = 256 * 1024;

/**
 * While a stream is busy, reads it ten times a second instead of once for each event, since waking up costs more than
 * parsing does. A quiet stream is not delayed, and neither is one that has a backlog to work off.
 */
export function batchWhenBusy(stream: Readable): void {
  const arrivals: number[] = [];
  let bytes = 0;
  let pausing = false;
  const resume = (): void => {
    pausing = false;
    stream.resume();
  };
  const pause = (): void => {
    if (bytes > BACKLOG_BYTES) pausing = false;
    else {
      stream.pause();
      setTimeout(resume, PAUSE);
    }
    bytes = 0;
  };
  stream.on('data', (chunk: Buffer) => {
    const now = performance.now();
    const isBusy = arrivals.push(now) > BUSY_CHUNKS && now - (arrivals.shift() ?? 0) < BUSY_WITHIN;
    bytes = isBusy ? bytes + chunk.length : 0;
    if (!isBusy || pausing) return;
    pausing = true;
    // After whatever else has arrived by now.
    setImmediate(pause);
  });
}
