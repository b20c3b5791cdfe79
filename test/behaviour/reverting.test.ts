import { hash } from 'node:crypto';
import t from 'tap';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import {
  base64,
  configMapKey,
  fromConfigMap,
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

async function recreateOrphaning(
  { api, path }: App,
  { apiVersion, kind, metadata: { name, namespace, annotations }, spec }: Json,
) {
  await api.call('DELETE', path, { propagationPolicy: 'Orphan' });
  await until('it to go', async () => (await api.send('GET', path)).status === 404);
  await api.create({ apiVersion, kind, metadata: { name, namespace, annotations }, spec });
}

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
  await recreateOrphaning(app, await app.until('a record', recordOf));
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

t.test('only a container that reads the content counts, and it does while another is blocked', async (t) => {
  const deploy = async (side: (name: string) => Json, annotations = {}) => {
    const app = swell.app();
    const { name } = app.configMap;
    const containers = [
      { name: 'app', image: 'app', envFrom: [fromConfigMap(name)] },
      { name: 'side', image: 'side', ...side(name) },
    ];
    return (await app.deploy({ pods: 1, pod: { containers }, annotations })).outlastSlack();
  };
  const [idle, blocked] = await Promise.all([
    deploy(() => ({}), PAUSED),
    deploy((name) => ({ env: [configMapKey(name, 'b')] })),
  ]);
  await Promise.all([idle.configMap.edit({ a: '2' }), blocked.configMap.patch({ data: { a: '2', b: null } })]);
  await Promise.all([idle.event('RolloutPending'), blocked.event('ChildMissing')]);
  await restartContainer(swell.api, (await idle.running())[0], 'side');
  await restartContainer(swell.api, (await blocked.running())[0], 'app');
  await idle.configMap.edit({ a: '1' }).then(() => idle.annotate(RESUMED));
  await blocked.rollsOn(() => blocked.configMap.edit({ a: '1', b: '1' }));
  await idle.until('nothing to wait for', (object) => !waitingOf(object).drift);
  t.equal(await idle.rollouts(), 0);
});

t.test('a pod that outlasts many edits is kept by a revert, unless it restarted meanwhile', async (t) => {
  const keepsStamp = async (restarts: boolean) => {
    const app = await (await swell.app().deploy({ pods: 1 })).outlastSlack();
    const stamp = stampOf((await app.patch({ spec: { paused: true } })).body);
    for (const a of ['2', '3', '4', '5', '6', '1']) {
      await app.rollsOn(() => app.configMap.edit({ a }));
      if (a === '2' && restarts) await restartContainer(swell.api, (await app.pods())[0]);
    }
    return stampOf(await app.get()) === stamp;
  };
  t.same(await Promise.all([false, true].map(keepsStamp)), [true, false]);
});

for (const how of ['an undo', 'a revert']) {
  t.test(`a pod that ${how} brings back is still known to be older than an excluded change`, async (t) => {
    const app = swell.app();
    await app.deploy(app.readingBoth({ pods: 1, annotations: { 'swell/exclude': app.configMap.label } }));
    const pods = await (await app.outlastSlack()).podUids();
    await app.configMap.edit({ a: '2' });
    await app.rollsOn(() => (how === 'an undo' ? app.setImage('unpullable') : app.secret.edit({ a: 'broken' })));
    // A pod that started only after the revert would be healthy, and take the place of the old one.
    await until('the new pod', async () => (await app.pods()).filter(({ status }) => status.containerStatuses)[1]);
    await app.rollsOn(() => (how === 'an undo' ? app.setImage('app:1') : app.secret.edit({ a: '1' })));
    t.same(await app.podUids(), pods);
    await app.rollsOn(() => app.annotate({ 'swell/exclude': null }));
  });
}

t.test('the copy of an orphaning StatefulSet still replaces a pod that started on reverted content', async (t) => {
  const app = await (await swell.app('StatefulSet').deploy({ pods: 1, annotations: PAUSED })).outlastSlack();
  await app.configMap.edit({ a: '2' });
  await app.event('RolloutPending');
  await starts['a container restarts'](app);
  await app.configMap.edit({ a: '1' });
  await recreateOrphaning(app, await app.until('a closed drift', (object) => waitingOf(object).drift.until));
  await app.until('its pod', ({ status }) => status.replicas);
  await app.rollsOn(() => app.annotate(RESUMED));
  t.equal(await app.rollouts(), 1);
});
