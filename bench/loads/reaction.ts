import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../../scripts/control-plane/api.ts';
import { childId, digestChild, type ChildKind } from '../../src/core/child.ts';
import { decide } from '../../src/core/decide.ts';
import { withMarks } from '../../src/core/marks.ts';
import { defaultOptions } from '../../src/core/options.ts';
import { readPolicy } from '../../src/core/policy.ts';
import { slimWorkload } from '../../src/core/workload.ts';
import type { Contender } from '../contenders.ts';
import { cpuSeconds, residentMiB } from '../process-stats.ts';
import { quantile, type Bench } from '../results.ts';
import { childObject, deployment, Site, times, type Child } from '../site.ts';

const WARM_UP = 3;

/** Edits children, each read by the workload of its name, one at a time for up to `seconds`. Gives edit-to-write times. */
async function reactionTimes(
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
    samples.push((await site.rolled([child])) - began);
  }
  await site.expectRollouts(edited);
  return samples.slice(WARM_UP);
}

export async function oneEdit(bench: Bench): Promise<void> {
  const site = await Site.start(false);
  const children = times(100 + WARM_UP, (n) => ({ kind: 'ConfigMap', namespace: `team${n % 20}`, name: `app${n}` }));
  await site.populate(children.flatMap((child) => [childObject(child, '0', [child.name]), deployment(child, [child])]));
  await bench.compare(
    'one edit, one reader',
    site,
    ['swell', 'Wave', 'Reloader', 'floor'],
    async (_running, contender) => {
      const samples = await reactionTimes(site, contender, children, 10);
      return { 'p50, ms': quantile(samples, 0.5), 'p99, ms': quantile(samples, 0.99) };
    },
  );
  await site.stop();
}

export async function fanOut(bench: Bench): Promise<void> {
  const site = await Site.start(false);
  const secret = { kind: 'Secret', namespace: 'shop', name: 'shared' };
  const readers = times(1000, (n) => ({ namespace: 'shop', name: `app${n}` }));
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
  await bench.compare('200 unread changes a second', site, ['swell', 'Wave', 'Reloader'], async ({ pid }) => {
    await churn(3);
    const before = cpuSeconds(pid);
    await churn(6);
    const used = cpuSeconds(pid) - before;
    await site.expectRollouts([]);
    return { 'CPU, % of a core': (used / 6) * 100 };
  });
  await site.stop();
}

/** As swell's webhook would have admitted it, which saves minutes of setting up. */
function stamped(place: Child, reads: readonly Child[]): Json {
  const object = deployment(place, reads);
  const workload = slimWorkload('Deployment', object);
  const children = new Map(
    reads.map((child) => {
      const name = { ...child, kind: child.kind as ChildKind };
      return [childId(name), digestChild(name.kind, childObject(child))];
    }),
  );
  const policy = readPolicy(workload, defaultOptions, () => []);
  const { change } = decide({ workload, policy, children, options: defaultOptions, now: 0, carriedBy: 'create' });
  return withMarks(object, change?.marks ?? workload.marks);
}

export async function scale(bench: Bench): Promise<void> {
  const site = await Site.start(true);
  const own = times(10_000, (n) => ({ kind: 'ConfigMap', namespace: `team${n % 100}`, name: `app${n}` }));
  // One child of its own, and four that it shares with the others of its namespace.
  const shared = (namespace: string): Child[] =>
    times(4, (n) => ({ kind: n % 2 ? 'Secret' : 'ConfigMap', namespace, name: `shared${n}` }));
  await site.populate(
    own.slice(0, 100).flatMap(({ namespace }) => shared(namespace).map((child) => childObject(child))),
  );
  for (const [from, to] of [
    [0, 1000],
    [1000, 10_000],
  ] as const) {
    await site.populate(
      own.slice(from, to).flatMap((child) => [childObject(child), stamped(child, [child, ...shared(child.namespace)])]),
    );
    await bench.compare(
      `${to.toLocaleString('en')} workloads`,
      site,
      ['swell', 'Reloader', 'Wave'],
      async ({ pid, startSeconds }, contender) => {
        const samples = await reactionTimes(site, contender, own, 3);
        return {
          'RSS, MiB': residentMiB(pid),
          'start to ready, s': startSeconds,
          'reaction p50, ms': quantile(samples, 0.5),
        };
      },
      { prime: true },
    );
  }
  await site.stop();
}
