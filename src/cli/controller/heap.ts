import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

/** In bytes of V8's old space. */
const LARGE_HEAP = 24 * 1024 * 1024;
const LOOK_EVERY = 500;

/** V8 sizes its heap for throughput, and keeps what a list has made it grow to. swell mostly waits. */
export function keepHeapSmall(): void {
  // The last keeps V8 from compiling the parts of the bundled packages that are never used.
  for (const flag of ['--optimize-for-size', '--semi-space-growth-factor=1', '--max-lazy']) setFlagsFromString(flag);
  const timer = setInterval(() => {
    const old = getHeapSpaceStatistics().find(({ space_name: name }) => name === 'old_space');
    if ((old?.space_used_size ?? 0) < LARGE_HEAP) return;
    // Favouring size means many full collections, and each takes as long as the heap is large.
    for (const flag of ['--no-optimize-for-size', '--heap-growing-percent=30']) setFlagsFromString(flag);
    clearInterval(timer);
  }, LOOK_EVERY).unref();
}
