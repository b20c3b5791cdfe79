import t from 'tap';
import { until } from '../../scripts/control-plane/processes.ts';
import { install, NO_WEBHOOK, ownPlane, sharedPlane } from '../fixtures/installation.ts';
import { stampOf } from '../fixtures/manifests.ts';

t.jobs = 2;

t.test('after etcd is restored, swell lists again and delivers the next change', async (t) => {
  const plane = await ownPlane(t, { bare: true });
  const swell = await install(t, plane, { values: NO_WEBHOOK });
  const app = await swell.app().deploy();
  const [snapshot, stamp] = [await plane.snapshotEtcd(), stampOf(await app.get())];
  // Enough writes that the restored cluster does not reach swell's version by itself.
  for (let n = 0; n < 200; n++) await app.configMap.annotate({ n: String(n) });
  await app.rollsOn(() => app.configMap.edit({ a: 'erased' }));
  await plane.restoreEtcd(snapshot);
  t.equal(stampOf(await app.get()), stamp);
  await app.configMap.edit({ a: '2' });
  await app.until('rolled', (object) => stampOf(object) !== stamp);
});

t.test('after the clock steps back an hour, rollouts go on', async (t) => {
  const values = { ...NO_WEBHOOK, settle: '200ms', updateRate: 2, updateBurst: 1, replicas: 2 };
  const swell = await install(t, await sharedPlane(t), { values, start: false });
  const clock = new URL('../fixtures/stepping-clock.js', import.meta.url).href;
  await swell.start([], { env: { NODE_OPTIONS: `--import=${clock}` } });
  const app = await swell.app().deploy();
  swell.swell.child.kill('SIGUSR2');
  await until('the step', () => swell.output().includes('stepped back'));
  for (const a of ['2', '3']) await app.rollsOn(() => app.configMap.edit({ a }));
  t.equal(await app.rollouts(), 3);
});
