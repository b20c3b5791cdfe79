import { hash } from 'node:crypto';
import t from 'tap';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import {
  base64,
  isReady,
  OPT_IN,
  PAUSED,
  recordOf,
  RESUMED,
  STAMP,
  stampOf,
  waitingOf,
} from '../fixtures/manifests.ts';
import { restartContainer } from '../fixtures/restart.ts';

// The same content is the same template, and a pod that started on other content is replaced.

const swell = await install(t, await sharedPlane(t));
t.jobs = 8;

const starts = {
  'a container restarts': async (app: App) => restartContainer(swell.api, (await app.running())[0]),
  'a pod is replaced': async (app: App) => {
    const [{ metadata }] = await app.running();
    await swell.api.call('DELETE', pathTo('Pod', app.namespace, metadata.name));
    await until('its replacement', async () => (await app.podUids())[0] !== metadata.uid);
  },
};

for (const [kind, what] of [
  ['Deployment', 'a container restarts'],
  ['StatefulSet', 'a pod is replaced'],
  ['DaemonSet', 'a container restarts'],
] as const) {
  t.test(`${kind}: if ${what} during a pause and the edit is reverted, it rolls once`, async (t) => {
    const app = await swell.app(kind).deploy({ pods: 1, annotations: PAUSED });
    await app.outlastSlack();
    await app.configMap.edit({ a: '2' });
    await app.event('RolloutPending');
    await starts[what](app);
    await app.configMap.edit({ a: '1' });
    await app.event('RolloutPending', /since been reverted/);
    t.match(await swell.status(app), { phase: 'Pending', reason: /paused/ });
    await app.rollsOn(() => app.annotate(RESUMED));
    await app.event('RolloutComplete');
    await app.until('nothing to wait for', (object) => !waitingOf(object).drift);
    t.equal(await app.rollouts(), 1);
  });
}

t.test('the same goes while a change settles, and for a revert that comes while swell is down', async (t) => {
  const own = await install(t, swell.plane);
  const apps = await Promise.all(
    [{ 'swell/settle': '1h' }, PAUSED, PAUSED].map(async (annotations) =>
      (await own.app().deploy({ pods: 1, annotations })).outlastSlack(),
    ),
  );
  const [settling, paused, undisturbed] = apps as [App, App, App];
  await Promise.all(apps.map((app) => app.configMap.edit({ a: '2' })));
  await own.caughtUp();
  await Promise.all([settling, paused].map(starts['a container restarts']));
  await settling.configMap.edit({ a: '1' });
  await settling.rollsOn(() => settling.annotate({ 'swell/settle': '0s' }));

  await own.restart([], async () => {
    for (const app of [paused, undisturbed]) await app.configMap.edit({ a: '1' }).then(() => app.annotate(RESUMED));
  });
  await paused.event('ConfigReverted');
  await undisturbed.until('nothing to wait for', (object) => !waitingOf(object).drift);
  t.same(await Promise.all(apps.map((app) => app.rollouts())), [1, 1, 0]);
});

t.test('a failed rollout whose stuck pods start after a revert is not announced as completed', async (t) => {
  const app = await swell.app().deploy({ pods: 1, spec: { progressDeadlineSeconds: 1 } });
  await app.outlastSlack();
  await app.configMap.edit({ a: 'broken' });
  await app.event('RolloutFailed');
  await app.annotate(PAUSED);
  await app.configMap.edit({ a: '1' });
  await restartContainer(
    swell.api,
    (await app.pods()).find((pod) => !isReady(pod)),
  );
  await app.until('an end', ({ metadata }) => JSON.parse(metadata.annotations['swell/rollout']).outcome !== 'failed');
  await swell.caughtUp();
  t.same(await app.events('RolloutComplete'), []);
});

for (const how of ['undo', 'replace']) {
  t.test(`going back by ${how} from a version with a new Secret and a bad image keeps the healthy pods`, async (t) => {
    const app = await swell.app().deploy({ pods: 1 });
    const [pods, { spec }] = [await app.podUids(), await app.get()];
    const { container } = app.readingBoth();
    await app.replace({ pods: 1, container: { ...container, image: 'unpullable' } });
    await until('the second version', async () => (await app.pods()).length === 2);
    if (how === 'undo') await succeed(swell.kubectl(['rollout', 'undo', app.label]));
    else await app.replace({ pods: 1 });
    await swell.caughtUp();
    t.same((await app.get()).spec.template, spec.template);
    t.same(await app.podUids(), pods);
  });
}

t.test('the exact copy of an orphaning StatefulSet keeps a stamp that swell did not make', async (t) => {
  const own = await install(t, swell.plane, { start: false });
  const app = own.app('StatefulSet');
  await app.configMap.create({ a: '1' });
  const values = JSON.stringify({ configMaps: { [app.configMap.name]: { a: base64('1') } }, secrets: {} });
  const stamp = hash('sha256', values);
  await app.create({ pods: 1, templateAnnotations: { [STAMP]: stamp } });
  const pods = await app.podUids();
  await own.start();
  await own.registerWebhook();
  const { apiVersion, kind, metadata, spec } = await app.until('a record', recordOf);

  await own.api.call('DELETE', app.path, { propagationPolicy: 'Orphan' });
  await until('it to go', async () => (await own.api.send('GET', app.path)).status === 404);
  const { name, namespace, annotations } = metadata;
  await own.api.create({ apiVersion, kind, metadata: { name, namespace, annotations }, spec });
  await own.caughtUp();
  t.same([stampOf(await app.get()), await app.podUids()], [stamp, pods]);
});

t.test('opting in a workload that reads nothing restarts nothing, and warns', async (t) => {
  const app = swell.app();
  await app.create({ optIn: false, container: {} });
  t.match((await app.annotate({ [OPT_IN]: 'true' })).warnings, [/nothing to follow/]);
  await app.event('NothingToFollow');
  t.equal(await app.rollouts(), 0);
});
