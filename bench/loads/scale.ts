import pLimit from 'p-limit';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { launch, until } from '../../scripts/control-plane/processes.ts';
import type { Bench } from '../bench.ts';
import { atRest, cpuSeconds, peakMiB, residentMiB } from '../process-stats.ts';
import { quantile } from '../results.ts';
import { childObject, Site, times, type Child } from '../site.ts';
import { stamped } from '../stamped.ts';
import { reactionTimes } from './reaction.ts';

/** The pods are never scheduled, so their containers' starts are written by hand. */
async function auditWithPods(bench: Bench, site: Site, program: string, workloads: readonly Json[]): Promise<void> {
  const { api, kubeconfig } = site.plane;
  await pLimit(16).map(workloads, async ({ metadata: { namespace, name }, spec: { template } }) => {
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-1`, uid: `${namespace}-${name}`, controller: true },
    ];
    await api.create({
      kind: 'Pod',
      metadata: { ...template.metadata, namespace, name, ownerReferences },
      spec: template.spec,
    });
    const containerStatuses = [{ name: 'app', image: 'app', state: { running: { startedAt: new Date() } } }];
    await api.call('PATCH', `${pathTo('Pod', namespace, name)}/status`, { status: { containerStatuses } });
  });
  for (let repeat = 0; repeat < bench.repeats; repeat++) {
    const began = performance.now();
    const child = launch(process.execPath, [program, 'audit', '-A'], {
      stdio: 'ignore',
      env: { KUBECONFIG: kubeconfig },
    });
    let peak = 0;
    const hasEnded = (): boolean => {
      if (child.exitCode !== null) return true;
      // A process that has ended and has not been waited for yet reports no memory.
      peak = Math.max(peak, peakMiB(child.pid ?? 0) || 0);
      return false;
    };
    await until('the audit', hasEnded, 600, 50);
    if (child.exitCode !== 0) throw new Error('the audit has failed');
    bench.note('audit of 10,000 workloads', 'swell', {
      'time, s': (performance.now() - began) / 1000,
      'peak RSS, MiB': peak,
    });
  }
}

export async function scale(bench: Bench, program: string): Promise<void> {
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
        const early = await reactionTimes(site, contender, own, 3);
        await atRest(pid);
        const cpu = cpuSeconds(pid);
        await site.quiet(0);
        const later = await reactionTimes(site, contender, own, 3);
        return {
          'RSS, MiB': residentMiB(pid),
          'start to ready, s': startSeconds,
          'CPU until at rest, s': cpu,
          'reaction after start, p50, ms': quantile(early, 0.5),
          'reaction at rest, p50, ms': quantile(later, 0.5),
        };
      },
      { prime: true },
    );
  }
  await auditWithPods(bench, site, program, await site.plane.api.list('Deployment'));
  await site.stop();
}
