import t from 'tap';
import { succeed } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { envFrom, fromConfigMap, mounting, PAUSED, RESUMED, waitingOf } from '../fixtures/manifests.ts';
import { openSite } from './fixtures/site.ts';

// Current is a claim about what containers see.

const site = await openSite(t);
await site.install();
t.jobs = 4;

const statusOf = async (app: App) =>
  JSON.parse(await succeed(site.command(['status', app.label, '-o', 'json']))).items[0];

t.test('a container that restarted on content that is then reverted is replaced, and no other', async (t) => {
  const [restarted, undisturbed] = [site.app(t), site.app(t)];
  const apps = [restarted, undisturbed];
  await Promise.all(apps.map(async (app) => (await app.deploy({ annotations: PAUSED })).outlastSlack()));
  await Promise.all(apps.map((app) => app.configMap.edit({ a: '2' }).then(() => app.event('RolloutPending'))));
  const [container] = await restarted.containers();
  await container!.untilFile('/config/map/a', '2');
  await container!.restart();
  t.equal(await container!.env('a'), '2');

  await Promise.all(apps.map((app) => app.configMap.edit({ a: '1' }).then(() => app.annotate(RESUMED))));
  const [replaced] = await restarted.runsOn({ a: '1' });
  t.equal(await replaced!.env('a'), '1');
  await undisturbed.until('nothing to wait for', (object) => !waitingOf(object).drift);
  t.equal(undisturbed.starts().length, 1);
});

t.test('with a subPath, only its key restarts the pod, and its loss blocks', async (t) => {
  const app = site.app(t);
  await app.deploy(mounting({ configMap: { name: app.configMap.name } }, { mountPath: '/config/a', subPath: 'a' }));
  await app.runsOn({ '/config/a': '1' });
  await app.configMap.edit({ b: '2' });
  t.equal((await statusOf(app)).phase, 'Current');
  await app.configMap.patch({ data: { a: null } });
  await app.event('ChildMissing');
  await app.configMap.edit({ a: '2' });
  await app.runsOn({ '/config/a': '2' });
  t.strictSame(
    app.starts().map((start) => start['/config/a']),
    ['1', '2'],
  );
});

t.test('a workload whose missing volume nothing mounts runs, and takes changes', async (t) => {
  const app = site.app(t);
  await app.deploy({ ...app.byEnvironment(), pod: { volumes: [{ name: 'idle', secret: { secretName: 'none' } }] } });
  await app.runsOn({ a: '1' });
  await app.configMap.edit({ a: '2' });
  await app.runsOn({ a: '2' });
  t.strictSame(await app.events('ChildMissing'), []);
});

t.test('after an immutable ConfigMap is replaced, the new pod has the old content, and swell says so', async (t) => {
  const app = site.app(t);
  await app.configMap.create();
  await app.configMap.patch({ immutable: true });
  await app.create(envFrom(fromConfigMap(app.configMap.name)));
  await app.runsOn({ a: '1' });
  await app.configMap.delete();
  await app.configMap.create({ a: '2' });
  await app.event('RolloutComplete');
  const [container] = await app.containers();
  t.strictSame([app.starts().length, await container!.env('a')], [2, '1']);
  t.match(await statusOf(app), { phase: 'Stale', warnings: [/a new name/] });
});
