import t from 'tap';
import { succeed } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, PINNING, sharedPlane } from '../fixtures/installation.ts';
import {
  configMapKey,
  fromSecret,
  OPT_IN,
  PAUSED,
  PINNED,
  pinsOf,
  RESUMED,
  rolloutOf,
  waitingOf,
  workloadKinds,
  type Shape,
} from '../fixtures/manifests.ts';

const VALUES = { ...PINNING, bake: '3s' };
const swell = await install(t, await sharedPlane(t), { values: VALUES });
t.jobs = 8;

const deployed = async (kind = 'Deployment', shape: Shape = {}, site = swell) => {
  const app = site.app(kind);
  await app.deploy(app.readingBoth({ pods: 1, ...shape, annotations: { ...PINNED, ...shape.annotations } }));
  await app.until(
    'its pods',
    ({ status }) => (status.availableReplicas ?? status.numberAvailable) === (shape.pods ?? 1),
  );
  return app;
};
const rolledBack = (app: App) =>
  app.until('gone back', (object) => rolloutOf(object).goesBack && rolloutOf(object).outcome === 'complete');
const undo = (app: App, site = swell) => site.kubectl(['rollout', 'undo', app.label]);
const FAILS_SOON = { spec: { progressDeadlineSeconds: 3 } };

t.test('a bad change reaches one canary, is taken back, and stays back until it changes', async (t) => {
  const own = await install(t, swell.plane, { values: VALUES });
  const { canary, fleet, config, secret } = await own.stages({ annotations: PINNED });
  const good = (await canary.get()).spec.template;
  await config.edit({ a: 'crash' });
  t.match(
    (await canary.event('RolledBack')).message,
    new RegExp(`${config.label} \\(key a\\) was rejected, because container app .* exit code 1`),
  );
  t.same((await rolledBack(canary)).spec.template, good);
  t.match(await own.status(canary), { phase: 'RolledBack', children: [{ rejected: { keys: ['a'] } }] });
  t.equal((await own.run('status', canary.label, '--wait')).status, 1);
  t.equal(
    await own.swell.metric(
      `swell_rejected_content{workload_namespace="${own.namespace}",workload="${canary.label}",configmap="${config.name}",keys="a",failure="container app`,
    ),
    1,
  );
  t.equal(await own.swell.metric('swell_rollouts_total{kind="Deployment",step="rolled-back"}'), 1);
  await fleet.event('RolloutHalted');

  const late = own.app();
  t.match((await late.create(canary.readingBoth({ annotations: PINNED }), '?dryRun=All')).warnings, [
    /which deployment\/app\d+ has rejected/,
  ]);
  await own.restart();
  await config.delete();
  await own.caughtUp();
  await config.create({ a: 'crash', b: '1' });
  await fleet.rollsOn(() => secret.edit({ a: 'renewed' }));
  await Promise.all([canary.settlesOn('1'), fleet.settlesOn('1')]);
  t.match((await fleet.setImage('app:2')).warnings, [/keeps its old pin, and its live content is halted/]);
  t.same([await canary.rollouts(), await fleet.rollouts()], [3, 2], 'other changes go out, with the old pins');
  t.same(
    (await fleet.history()).filter(
      (object) => pinsOf(object)[config.name] !== pinsOf({ spec: { template: good } })[config.name],
    ),
    [],
  );

  await config.edit({ a: 'fixed' });
  await Promise.all([canary.settlesOn('fixed'), fleet.settlesOn('fixed')]);
});

t.test('healthy pods stay, nothing delays a rollback, and a revert of the source restarts nothing', async (t) => {
  const app = swell.app();
  const container = { envFrom: [fromSecret(app.secret.name)], env: [configMapKey(app.configMap.name, 'a')] };
  await app.deploy({ pods: 1, container, annotations: PINNED, ...FAILS_SOON });
  await app.until('an available pod', ({ status }) => status.availableReplicas);
  const pods = await app.podUids();
  await app.rollsOn(() => app.configMap.edit({ a: 'broken' }));
  await app.annotate(PAUSED);
  await rolledBack(app);
  t.same(await app.podUids(), pods);
  t.match((await undo(app)).stderr, /that revision has rejected content/);

  await app.configMap.edit({ a: '1', b: 'unread' });
  await app.until('no rejection', (object) => !waitingOf(object).rejected);
  t.match((await undo(app)).stderr, /that revision has rejected content/, 'nor after the rejection has ended');
  t.same([(await swell.status(app)).phase, await app.rollouts()], ['Current', 2]);
});

for (const [name, kind, shape] of [
  ['a Recreate Deployment', 'Deployment', { spec: { strategy: { type: 'Recreate' } } }],
  ['a DaemonSet', 'DaemonSet', {}],
] as const) {
  t.test(`${name} recovers unattended`, async (t) => {
    const app = await deployed(kind, shape);
    await app.configMap.edit({ a: 'crash' });
    await rolledBack(app);
    t.equal((await app.dataOf((await app.running())[0])).a, '1');
  });
}

t.test("an ordered StatefulSet's broken pod is deleted, and no other", async (t) => {
  const own = await install(t, swell.plane, { values: { ...VALUES, rolloutDeadline: '4s' } });
  const app = await deployed('StatefulSet', { pods: 2 }, own);
  const [first] = await app.running(2);
  await app.configMap.edit({ a: 'broken' });
  await rolledBack(app);
  const pods = await app.running(2);
  t.same([pods[0].metadata.uid, (await app.dataOf(pods[1])).a], [first.metadata.uid, '1']);
  t.same(await app.events('RolloutStuck'), []);
});

const staysFailed = {
  'swell/rollback is "false"': (app: App) =>
    app.annotate({ 'swell/rollback': 'false' }).then(() => app.configMap.edit({ a: 'broken' })),
  'has changed, and is not pinned': async (app: App) => {
    await app.annotate(PAUSED);
    await Promise.all([app.configMap.edit({ a: 'broken' }), app.secret.edit({ a: '2' })]);
    await swell.caughtUp();
    await app.annotate(RESUMED);
  },
  'no earlier content is known to be good': async (app: App) => {
    await app.annotate(PAUSED);
    await app.configMap.edit({ a: 'broken' });
    await app.setImage('app:2');
  },
  'configuration cannot have caused that': async (app: App) => {
    await app.configMap.edit({ a: '2' });
    await app.until('a rollout', (object) => rolloutOf(object).started);
    await app.setImage('unpullable');
    await app.configMap.edit({ a: '3' });
  },
};
for (const [why, change] of Object.entries(staysFailed)) {
  t.test(`it stays Failed if ${why}`, async (t) => {
    const app = await deployed('Deployment', FAILS_SOON);
    await change(app);
    await app.event('RolloutFailed');
    await swell.caughtUp();
    t.match(await swell.status(app), { phase: 'Failed', reason: why });
    t.same(await app.events('RolledBack'), []);
  });
}

t.test('the last good content is kept through a rollout that does not bake', async (t) => {
  const app = await deployed('Deployment', { annotations: { 'swell/bake': '1h' } });
  await app.configMap.edit({ a: 'unbaked' });
  await app.until('a bake', (object) => rolloutOf(object).bake);
  await app.configMap.edit({ a: 'crash' });
  await rolledBack(app);
  t.equal((await app.dataOf((await app.running())[0])).a, '1');
});

t.test('rejected content goes out after swell approve, or with a template that the old pin cannot serve', async (t) => {
  const [approved, needy] = await Promise.all([deployed('Deployment', FAILS_SOON), deployed('Deployment', FAILS_SOON)]);
  const apps = [approved, needy];
  await Promise.all(apps.map((app) => app.configMap.edit({ a: 'broken', added: '1' }).then(() => rolledBack(app))));
  await approved.rollsOn(() => succeed(swell.run('approve', approved.label)));
  await approved.until('gone back again', (object) => rolloutOf(object).goesBack);
  t.equal(await approved.rollouts(), 4, 'it fails again, and an approval is for one try');

  const before = pinsOf(await needy.get());
  t.same(pinsOf((await needy.setImage('app:2')).body), before);
  const { body } = await needy.replace({
    pods: 1,
    annotations: PINNED,
    container: { env: [configMapKey(needy.configMap.name, 'added')] },
  });
  t.notSame(pinsOf(body), before);
});

for (const kind of workloadKinds) {
  t.test(`${kind}: kubectl rollout undo brings the old content back, and rejects the live one`, async (t) => {
    const app = await deployed(kind, { annotations: { 'swell/bake': '0s' } });
    const { template } = (await app.get()).spec;
    await app.configMap.edit({ a: '2' });
    await app.settlesOn('2');
    t.match((await undo(app)).stderr, /goes back to that revision, and its live content is rejected/);
    await app.event('RolledBack', /key a.*kubectl rollout undo/);
    await app.settlesOn('1');
    t.same([(await app.get()).spec.template, (await swell.status(app)).phase], [template, 'RolledBack']);

    await succeed(undo(app));
    t.equal(await app.rollouts(), 2, 'an undo to the rejected content keeps the pins');
    await app.configMap.edit({ a: '3' });
    await app.settlesOn('3');
  });
}

t.test('an undo while swell is down is not rolled forward again', async (t) => {
  const own = await install(t, swell.plane, { values: PINNING });
  const apps = await Promise.all(['Deployment', 'StatefulSet'].map((kind) => deployed(kind, {}, own)));
  await Promise.all(
    apps.map((app) =>
      app.configMap
        .edit({ a: '2' })
        .then(() => app.settlesOn('2'))
        .then(() => app.outlastSlack()),
    ),
  );
  await own.restart([], () => Promise.all(apps.map((app) => succeed(undo(app, own)))));
  for (const app of apps) await app.event('RolledBack');
  await own.caughtUp();
  t.same(await Promise.all(apps.map((app) => app.rollouts())), [2, 2]);
});

t.test('pins in an exported manifest are no undo', async (t) => {
  const app = await deployed('Deployment', { annotations: { 'swell/bake': '0s' } });
  const { apiVersion, kind, metadata, spec } = await app.get();
  await app.configMap.edit({ a: '2' });
  await app.settlesOn('2');
  spec.template.spec.containers[0].image = 'app:2';
  const exported = { apiVersion, kind, metadata: { name: app.name, annotations: metadata.annotations }, spec };
  const live = pinsOf(await app.get());
  t.same(pinsOf(await swell.api.call('PUT', app.path, exported)), live);
  await swell.caughtUp();
  t.same(await app.events('RolledBack'), []);
});

t.test('nothing that would unpin it puts a workload on rejected content, and the revert ends that', async (t) => {
  const ways = [
    (app: App) => app.annotate({ 'swell/pin': 'false' }),
    (app: App) => app.annotate({ [OPT_IN]: null }),
    (app: App) => app.annotate({ 'swell/exclude': `${app.configMap.label}/b` }),
    (app: App) => app.configMap.annotate({ 'swell/ignore': 'true' }),
  ];
  const rollouts = ways.map(async (unpin) => {
    const app = await deployed();
    await app.configMap.edit({ a: 'fatal' });
    await rolledBack(app);
    await unpin(app);
    await swell.caughtUp();
    const meanwhile = await app.rollouts();
    await app.configMap.edit({ a: '1' });
    await app.until('no pins', (object) => !pinsOf(object)[app.configMap.name]);
    return [meanwhile, await app.rollouts()];
  });
  t.same(await Promise.all(rollouts), Array(4).fill([2, 3]));
});

t.test(
  'a bad edit is taken back while the first pinned rollout still bakes, and after a rollout restart',
  async (t) => {
    const app = await swell.app().deploy({ pods: 1, annotations: { 'swell/bake': '1h' } });
    await app.annotate(PINNED);
    await app.until('a bake', (object) => rolloutOf(object).bake);
    await app.rollsOn(() => app.configMap.edit({ a: 'broken' }));
    await succeed(swell.kubectl(['rollout', 'restart', app.label]));
    await app.patch(FAILS_SOON);
    await rolledBack(app);
    t.equal((await app.dataOf((await app.running())[0])).a, '1');
  },
);

t.test('a patch that happens to restore an earlier image is no undo', async (t) => {
  const app = await deployed('Deployment', { annotations: PAUSED });
  await app.setImage('app:2');
  await app.configMap.edit({ a: '2' });
  await app.setImage('app:1');
  await app.settlesOn('2');
  t.same(await app.events('RolledBack'), []);
});
