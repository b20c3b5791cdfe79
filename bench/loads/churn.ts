import { setTimeout as sleep } from 'node:timers/promises';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { startSwell } from '../../scripts/control-plane/swell-process.ts';
import type { Bench } from '../bench.ts';
import { residentMiB } from '../process-stats.ts';
import { childObject, deployment, Site } from '../site.ts';

/** Each second a workload and its child are made under a new name, the oldest pair of 200 goes, and three children are edited. */
export async function churn(bench: Bench, program: string, minutes: number): Promise<void> {
  const site = await Site.start(true);
  const swell = await startSwell(site.plane, {
    program,
    args: [`--kubeconfig=${site.kubeconfigs.swell}`, '--settle=0s', '--update-rate=0', '--log-level=info'],
  });
  const pair = (n: number): { kind: string; namespace: string; name: string } => ({
    kind: 'Secret',
    namespace: 'shop',
    name: `app${n}`,
  });
  const heap: number[] = [];
  const began = performance.now();
  for (let second = 0; second < minutes * 60; second++) {
    await site.populate([childObject(pair(second))]);
    await site.populate([deployment(pair(second), [pair(second)])]);
    if (second >= 200)
      for (const kind of ['Deployment', 'Secret'])
        await site.plane.api.call('DELETE', pathTo(kind, 'shop', pair(second - 200).name));
    for (const age of [10, 80, 150]) if (second >= age) await site.edit(pair(second - age));
    heap.push((await swell.metric('swell_heap_used_bytes')) / 2 ** 20);
    await sleep(began + (second + 1) * 1000 - performance.now());
  }
  // The lowest reading in a stretch is the heap just after a full collection.
  for (const quarter of [1, 2, 3, 4]) {
    const stretch = heap.slice((heap.length * (quarter - 0.5)) / 4, (heap.length * quarter) / 4);
    bench.note(`${minutes} minutes of churn`, 'swell', {
      [`heap after ${Number(((minutes * quarter) / 4).toFixed(3))} minutes, MiB`]: Math.min(...stretch),
    });
  }
  bench.note(`${minutes} minutes of churn`, 'swell', {
    'RSS at the end, MiB': residentMiB(swell.child.pid ?? 0),
    rollouts: await swell.metric('swell_writes_total{action="roll"}'),
  });
  await swell.stop();
  await site.stop();
}
