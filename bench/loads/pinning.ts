import { setTimeout as sleep } from 'node:timers/promises';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import type { Bench } from '../bench.ts';
import { residentMiB } from '../process-stats.ts';
import { quantile, type Figures } from '../results.ts';
import { childObject, deployment, Site, widelyRead, WrongRollouts, type Place } from '../site.ts';

const WARM_UP = 100;
const SAMPLES = 500;
const VALUE_BYTES = 500_000;

/** What the Pod webhook adds to a create, and what 1,000 pinned readers of one large ConfigMap cost. */
export async function pinning(bench: Bench): Promise<void> {
  const site = await Site.start(true, { pinning: { enabled: true } });
  const { api } = site.plane;
  const source = { kind: 'ConfigMap', namespace: 'shop', name: 'shared' };
  const { readers } = widelyRead;
  const manifest = (reader: Place): Json => {
    const object = deployment(reader, [source]);
    return {
      ...object,
      metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, 'swell/pin': 'true' } },
    };
  };
  const object = childObject(source);
  await site.populate([{ ...object, data: { ...object.data, large: 'x'.repeat(VALUE_BYTES) } }]);
  const snapshots = async (): Promise<number> =>
    (await api.list('ConfigMap', 'shop', 'labelSelector=swell/snapshot')).length;

  const createPods = async (): Promise<Figures> => {
    const { metadata, spec } = (await api.call('GET', pathTo('Deployment', 'shop', 'app0'))).spec.template;
    const create = async (labels: Json): Promise<number> => {
      await sleep(5);
      const began = performance.now();
      const pod = await api.create({
        kind: 'Pod',
        metadata: { ...metadata, labels, namespace: 'shop', generateName: 'pod' },
        spec,
      });
      const took = performance.now() - began;
      if (pod.metadata.labels['swell/pinned'] === 'pending') throw new WrongRollouts('did not pin a pod');
      return took;
    };
    const [pinned, plain]: [number[], number[]] = [[], []];
    while (pinned.length < WARM_UP + SAMPLES) {
      pinned.push(await create(metadata.labels));
      plain.push(await create({ app: 'app0' }));
    }
    await api.call('DELETE', pathTo('Pod', 'shop'));
    bench.note('pinning', 'floor', { 'creating a pod, p50, ms': quantile(plain.slice(WARM_UP), 0.5) });
    return { 'creating a pod, p50, ms': quantile(pinned.slice(WARM_UP), 0.5) };
  };

  await bench.compare('pinning', site, ['swell'], async ({ pid }) => {
    if ((await snapshots()) === 0) await site.populate(readers.map(manifest));
    await site.quiet();
    const figures = await createPods();
    const [before, began] = [await snapshots(), performance.now()];
    await site.edit(source);
    const last = await site.rolled(readers, 600);
    await site.expectRollouts(readers);
    return {
      ...figures,
      '1,000 readers: last write, s': (last - began) / 1000,
      'snapshots that they make': (await snapshots()) - before,
      'RSS afterwards, MiB': residentMiB(pid),
    };
  });
  await site.stop();
}
