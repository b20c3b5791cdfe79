import type { Json } from '../../scripts/control-plane/api.ts';
import { childId, digestChild, type ChildKind } from '../../src/core/model/child.ts';
import { decide } from '../../src/core/decide/decide.ts';
import { withOwnedFields } from '../../src/core/model/owned-fields.ts';
import { defaultOptions } from '../../src/core/policy/options.ts';
import { readPolicy } from '../../src/core/policy/policy.ts';
import { slimWorkload } from '../../src/core/model/workload.ts';
import type { Bench } from '../bench.ts';
import { residentMiB } from '../process-stats.ts';
import { quantile } from '../results.ts';
import { childObject, deployment, Site, times, type Child } from '../site.ts';
import { reactionTimes } from './reaction.ts';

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
  return withOwnedFields(object, change?.owned ?? workload.owned);
}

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
