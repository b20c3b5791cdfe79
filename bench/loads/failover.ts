import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../scripts/control-plane/processes.ts';
import { startSwell, type SwellProcess } from '../../scripts/control-plane/swell-process.ts';
import type { Bench } from '../bench.ts';
import { Site } from '../site.ts';

export async function failover(bench: Bench, program: string): Promise<void> {
  const site = await Site.start(true);
  const start = (): Promise<SwellProcess> =>
    startSwell(site.plane, { program, args: [`--kubeconfig=${site.kubeconfigs.swell}`, '--leader-election'] });
  let leader = await start();
  await until('a leader', () => leader.metric('swell_leader'));
  for (let repeat = 0; repeat < bench.repeats; repeat++) {
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      const standby = await start();
      await sleep(Math.random() * 2000);
      const began = performance.now();
      await leader.stop(signal);
      await until('the standby to lead', () => standby.metric('swell_leader'), 60, 20);
      bench.note('failover', 'swell', { [`after ${signal}, s`]: (performance.now() - began) / 1000 });
      leader = standby;
    }
  }
  await leader.stop();
  await site.stop();
}
