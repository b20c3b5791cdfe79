import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../../scripts/control-plane/api.ts';
import type { Bench } from '../bench.ts';
import { peakMiB, residentMiB } from '../process-stats.ts';
import type { Figures } from '../results.ts';
import { childObject, deployment, Site, times, type Child } from '../site.ts';

const PAYLOAD_BYTES = 213e6;
const STEADY_AFTER = 3500;

/** One in ten is as `kubectl apply` leaves it, with a copy of its data in an annotation, where a watch of metadata gets it too. */
function filled(child: Child, n: number, bytes: number): Json {
  const applied = n % 10 === 0;
  const value = randomBytes(Math.round(bytes / (applied ? 4 : 2))).toString('hex');
  const object = childObject(child, value);
  if (applied)
    object.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] = JSON.stringify({
      data: { value },
    });
  return object;
}

async function measure(bench: Bench, load: string, share: number): Promise<void> {
  const site = await Site.start(true);
  const children = times(9100, (n) => ({
    kind: n < 5900 ? 'Secret' : 'ConfigMap',
    namespace: `team${n % 20}`,
    name: `child${n}`,
  }));
  const childrenOf = (n: number): Child[] => children.filter((_, index) => index === n || index === 5900 + n);
  await site.populate(children.map((child, n) => filled(child, n, (PAYLOAD_BYTES * share) / children.length)));
  const workloads = times(520, (n) => ({ namespace: `team${n % 20}`, name: `app${n}` }));
  // The two canaries make it 15.
  await site.populate(workloads.slice(2).map((place, n) => deployment(place, childrenOf(n + 2), n < 13)));

  await bench.compare(
    load,
    site,
    ['swell', 'Wave', 'Reloader'],
    async ({ pid, startSeconds, startCpuSeconds }): Promise<Figures> => {
      await sleep(STEADY_AFTER);
      const figures = { 'steady RSS, MiB': residentMiB(pid), 'peak RSS, MiB': peakMiB(pid) };
      if (share < 1) return figures;
      await site.expireWatches(pid);
      await site.untilReacting();
      await site.expectRollouts([]);
      return {
        ...figures,
        'peak RSS across a relist, MiB': peakMiB(pid),
        'start to ready, s': startSeconds,
        'CPU to ready, s': startCpuSeconds,
      };
    },
    { prime: true },
  );
  await site.stop();
}

export const reported = (bench: Bench): Promise<void> => measure(bench, 'reported cluster', 1);
export const tenth = (bench: Bench): Promise<void> => measure(bench, 'a tenth of its payload', 0.1);
