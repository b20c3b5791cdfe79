import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from '../bench.ts';
import type { Contender } from '../contenders.ts';
import { cpuSeconds } from '../process-stats.ts';
import { quantile } from '../results.ts';
import { childObject, deployment, Site, times, widelyRead, type Child } from '../site.ts';

const WARM_UP = 3;
/** About 8 s after a start V8 compacts the heap once, which is no cost of this load. */
const UNREAD_WARM_UP_SECONDS = 12;
const UNREAD_SECONDS = 30;

/** Edits children, each read by the workload of its name, one at a time for up to `seconds`. Gives edit-to-write times. */
export async function reactionTimes(
  site: Site,
  { gap }: Contender,
  children: readonly Child[],
  seconds: number,
): Promise<number[]> {
  const edited = children.slice(0, (seconds * 1000) / gap + WARM_UP);
  const samples: number[] = [];
  for (const child of edited) {
    await sleep(gap);
    const began = performance.now();
    await site.edit(child);
    samples.push((await site.rolled([child], 300)) - began);
  }
  await site.expectRollouts(edited);
  return samples.slice(WARM_UP);
}

export async function oneEdit(bench: Bench): Promise<void> {
  const site = await Site.start(false);
  const children = times(200 + WARM_UP, (n) => ({ kind: 'ConfigMap', namespace: `team${n % 20}`, name: `app${n}` }));
  await site.populate(children.flatMap((child) => [childObject(child, '0', [child.name]), deployment(child, [child])]));
  await bench.compare(
    'one edit, one reader',
    site,
    ['swell', 'Wave', 'Reloader', 'floor'],
    async (_running, contender) => {
      const samples = await reactionTimes(site, contender, children, 15);
      return { 'p50, ms': quantile(samples, 0.5), 'p99, ms': quantile(samples, 0.99) };
    },
    { alternate: true },
  );
  await site.stop();
}

export async function fanOut(bench: Bench): Promise<void> {
  const site = await Site.start(false);
  const { secret, readers } = widelyRead;
  await site.populate([
    childObject(
      secret,
      '0',
      readers.map(({ name }) => name),
    ),
  ]);
  await site.populate(readers.map((reader) => deployment(reader, [secret])));
  // Wave goes first: swell takes its stamps over, so the fleet is not restarted in between.
  await bench.compare('one Secret, 1,000 readers', site, ['Wave', 'swell', 'floor', 'Reloader'], async () => {
    const before = await site.requests();
    const began = performance.now();
    await site.edit(secret);
    const last = await site.rolled(readers, 600);
    const untilLast = (await site.requests()) - before;
    await site.expectRollouts(readers);
    await site.quiet();
    return {
      'last write, s': (last - began) / 1000,
      'API requests until then': untilLast,
      'API requests in all': (await site.requests()) - before,
    };
  });
  await site.stop();
}

export async function unread(bench: Bench): Promise<void> {
  const site = await Site.start(true);
  const children = times(200, (n) => ({ kind: n % 2 ? 'Secret' : 'ConfigMap', namespace: 'shop', name: `noise${n}` }));
  await site.populate(children.map((child) => childObject(child)));
  const churn = async (seconds: number): Promise<void> => {
    const began = performance.now();
    const edits = times(seconds, () => children)
      .flat()
      .map((child, n) => sleep(n * 5 - (performance.now() - began)).then(() => site.edit(child)));
    await Promise.all(edits);
  };
  await bench.compare(
    '200 unread changes a second',
    site,
    ['swell', 'Wave', 'Reloader'],
    async ({ pid }) => {
      await churn(UNREAD_WARM_UP_SECONDS);
      const before = cpuSeconds(pid);
      await churn(UNREAD_SECONDS);
      const used = cpuSeconds(pid) - before;
      await site.expectRollouts([]);
      return { 'CPU, % of a core': (used / UNREAD_SECONDS) * 100 };
    },
    { alternate: true },
  );
  await site.stop();
}
