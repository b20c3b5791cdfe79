import type { Bench } from '../bench.ts';
import { residentMiB } from '../process-stats.ts';
import { quantile } from '../results.ts';
import { childObject, Site, times, type Child } from '../site.ts';
import { stamped } from '../stamped.ts';
import { reactionTimes } from './reaction.ts';

export async function scale(bench: Bench): Promise<void> {
  const site = await Site.start(true);
  const own = times(10_000, (n) => ({ kind: 'ConfigMap', namespace: `team${n % 100}`, name: `app${n}` }));
  const childrenOf = (first: Child): Child[] => [
    first,
    ...times(4, (n) => ({ ...first, kind: n % 2 ? 'ConfigMap' : 'Secret', name: `${first.name}-${n}` })),
  ];
  for (const [from, to] of [
    [0, 1000],
    [1000, 10_000],
  ] as const) {
    await site.populate(
      own
        .slice(from, to)
        .flatMap((first) => [
          ...childrenOf(first).map((child) => childObject(child)),
          stamped(first, childrenOf(first)),
        ]),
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
