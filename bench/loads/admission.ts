import { setTimeout as sleep } from 'node:timers/promises';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { quantile, type Bench, type Figures } from '../results.ts';
import { childObject, deployment, Site, times, WrongRollouts } from '../site.ts';

const WARM_UP = 20;
const SAMPLES = 100;

export async function admission(bench: Bench): Promise<void> {
  const site = await Site.start(true);
  const children = times(30, (n) => ({ kind: n % 2 ? 'Secret' : 'ConfigMap', namespace: 'shop', name: `child${n}` }));
  await site.populate(children.map((child) => childObject(child)));
  let serial = 0;
  const measure = async (): Promise<Figures> => {
    const figures: Figures = {};
    for (const count of [1, 30]) {
      const samples: number[] = [];
      while (samples.length < WARM_UP + SAMPLES) {
        await sleep(10);
        const began = performance.now();
        const created = await site.plane.api.create(
          deployment({ namespace: 'shop', name: `app${serial++}` }, children.slice(0, count)),
        );
        samples.push(performance.now() - began);
        if (!created.spec.template.metadata.annotations) throw new WrongRollouts('did not stamp on create');
      }
      const label = count === 1 ? '1 child' : `${count} children`;
      for (const percent of [50, 99])
        figures[`${label}, p${percent}, ms`] = quantile(samples.slice(WARM_UP), percent / 100);
    }
    await site.expectRollouts([]);
    await site.plane.api.call('DELETE', pathTo('Deployment', 'shop'));
    return figures;
  };
  await bench.compare('creating a workload', site, ['swell', 'Wave'], measure, { admission: true });
  await site.stop();
}

/** Dry runs through swell's webhook, while it restarts 1,000 workloads and while it lists everything again. */
export async function admissionUnderLoad(bench: Bench): Promise<void> {
  const site = await Site.start(true);
  const secret = { kind: 'Secret', namespace: 'shop', name: 'shared' };
  const readers = times(1000, (n) => ({ namespace: 'shop', name: `app${n}` }));
  const others = times(9000, (n) => childObject({ kind: 'Secret', namespace: `team${n % 20}`, name: `child${n}` }));
  await site.populate([childObject(secret), ...others, ...readers.map((reader) => deployment(reader, [secret]))]);
  const during = async (label: string, work: Promise<unknown>): Promise<Figures> => {
    const samples: number[] = [];
    const done = work.then(() => true);
    do {
      const began = performance.now();
      const probe = deployment({ namespace: 'shop', name: 'probe' }, [secret]);
      const admitted = await site.plane.api.call('POST', `${pathTo('Deployment', 'shop')}?dryRun=All`, probe);
      samples.push(performance.now() - began);
      if (!admitted.spec.template.metadata.annotations) throw new WrongRollouts('did not stamp on create');
    } while (!(await Promise.race([done, sleep(20)])));
    return { [`${label}, p50, ms`]: quantile(samples, 0.5), [`${label}, slowest, ms`]: Math.max(...samples) };
  };
  await bench.compare('admission under load', site, ['swell'], async ({ pid }) => {
    const fanOut = await during(
      'in a fan-out',
      site.edit(secret).then(() => site.rolled(readers, 600)),
    );
    await site.expectRollouts(readers);
    await site.expireWatches(pid);
    return { ...fanOut, ...(await during('in a relist', site.untilReacting())) };
  });
  await site.stop();
}
