import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, NO_WEBHOOK, sharedPlane } from '../fixtures/installation.ts';
import { envFrom, fromConfigMap, isHeld, recordOf, STAMP, stampOf, workloadKinds } from '../fixtures/manifests.ts';

// How long each wait lasts is tested on the pure decision, with a clock that the test sets.

const swell = await install(t, await sharedPlane(t));
t.jobs = 6;

const shapeOf = (annotations) => ({ annotations });
const expectedStamp = async (app: App) =>
  stampOf(
    await app.api.call('POST', `${app.path.replace(/\/[^/]+$/, '')}?dryRun=All`, {
      ...app.manifest(),
      metadata: { ...app.manifest().metadata, name: 'probe' },
    }),
  );

t.test('a ConfigMap and a Secret edited within the settle time are one rollout, even across a restart', async (t) => {
  const own = await install(t, swell.plane, { values: { settle: '1h' } });
  const app = own.app();
  await app.deploy(app.readingBoth());
  await app.configMap.edit({ a: '2' });
  await own.caughtUp();
  await app.secret.edit({ a: '2' });
  await own.caughtUp();
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => own.restart(['--settle=300ms']));
  await app.event('ConfigChanged', /config changed, secret\/.* changed/);
  await own.caughtUp();
  t.equal(await app.rollouts(), 1);
});

for (const kind of workloadKinds) {
  t.test(`${kind}: paused, it waits and says so, and rolls once afterwards`, async (t) => {
    const app = await swell.app(kind).deploy(shapeOf({ 'swell/paused': 'TRUE' }));
    await app.configMap.edit({ a: '2' });
    await app.configMap.edit({ a: '3' });
    await app.event('RolloutPending', /paused by swell\/paused/);
    t.equal(await app.rollouts(), 0);
    await app.rollsOn(() => app.annotate({ 'swell/paused': null }));
    await swell.caughtUp();
    t.equal(await app.rollouts(), 1);
  });
}

t.test('a change that is taken back during a pause restarts nothing', async (t) => {
  const app = await swell.app().deploy(shapeOf({ 'swell/paused': 'true' }));
  await app.configMap.edit({ a: '2' });
  await app.event('RolloutPending');
  await app.configMap.edit({ a: '1' });
  await app.annotate({ 'swell/paused': 'false' });
  await swell.caughtUp();
  t.equal(await app.rollouts(), 0);
});

t.test("--paused freezes the fleet, but not a release or a person's own change", async (t) => {
  const own = await install(t, swell.plane, { values: { paused: true } });
  const [frozen, edited, held] = [await own.app().deploy(), await own.app().deploy(), own.app()];
  await Promise.all([frozen, edited].map((app) => app.configMap.edit({ a: '2' })));
  await frozen.event('RolloutPending', /--paused/);
  t.equal(stampOf((await edited.setImage('app:2')).body), await expectedStamp(edited));
  await held.create();
  await held.configMap.create();
  await held.until('been released', (object) => !isHeld(object));
  t.equal(await frozen.rollouts(), 0);
  await frozen.rollsOn(() => own.restart(['--paused=false']));
});

t.test('outside its window, or with one that cannot be read, it waits and says so', async (t) => {
  const otherMonth = ((new Date().getUTCMonth() + 6) % 12) + 1;
  for (const [window, reason] of [
    [`CRON_TZ=Asia/Tokyo * * * ${otherMonth} *`, /outside its window, which opens at/],
    ['at night', /needs 5 fields/],
  ] as const) {
    const app = await swell.app().deploy(shapeOf({ 'swell/window': window }));
    await app.configMap.edit({ a: '2' });
    await app.event('RolloutPending', reason);
    if (window === 'at night') await app.event('InvalidAnnotation', /swell\/window is "at night"/);
    t.equal(await app.rollouts(), 0);
    await app.rollsOn(() => app.annotate({ 'swell/window': '* * * * *' }));
  }
});

t.test('an excluded child or key restarts nothing, nor does excluding it', async (t) => {
  const app = swell.app();
  await app.deploy(app.readingBoth());
  await app.annotate({ 'swell/exclude': `ConfigMap/${app.configMap.name},\n${app.secret.label}/b` });
  await swell.caughtUp();
  await Promise.all([app.configMap.edit({ a: '2' }), app.secret.edit({ b: '2' })]);
  await swell.caughtUp();
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => app.secret.edit({ a: '2' }));

  const needy = swell.app();
  t.ok(
    isHeld((await needy.create(shapeOf({ 'swell/exclude': needy.configMap.label }))).body),
    'a required one still holds',
  );
});

t.test('a child marked as ignored restarts none of its readers', async (t) => {
  const platform = swell.child('ConfigMap');
  await platform.create();
  const apps = await Promise.all(
    workloadKinds.map((kind) => swell.app(kind).deploy(envFrom(fromConfigMap(platform.name)))),
  );
  await platform.annotate({ 'swell/ignore': 'true' });
  await platform.edit({ a: '2' });
  for (const app of apps)
    await app.until('it ignored', (object) => recordOf(object).children[platform.label] === 'ignored');
  await platform.edit({ a: '1' });
  await platform.annotate({ 'swell/ignore': null });
  for (const app of apps)
    await app.until('it on record', (object) => recordOf(object).children[platform.label] !== 'ignored');
  t.same(await Promise.all(apps.map((app) => app.rollouts())), [0, 0, 0]);
});

t.test('one bucket limits all kinds, outlasts a restart, and never delays a release', async (t) => {
  const own = await install(t, swell.plane, { values: { updateRate: 0.0001, updateBurst: 2 } });
  const apps = await Promise.all(workloadKinds.map((kind) => own.app(kind).deploy()));
  const release = async () => {
    const held = own.app();
    await held.create();
    await held.configMap.create();
    await held.event('SchedulingEnabled');
  };
  await Promise.all(apps.map((app) => app.configMap.edit({ a: '2' })));
  for (const step of [() => Promise.resolve(), () => own.restart()]) {
    await step();
    await until(
      'one to wait',
      async () =>
        (await own.swell.metric('swell_workloads{phase="Pending"}')) === 1 &&
        (await own.swell.metric('swell_workloads{phase="Current"}')) >= 2,
    );
    await release();
    t.same((await Promise.all(apps.map((app) => app.rollouts()))).sort(), [0, 1, 1]);
  }
});

t.test('when many Secrets change at once, no more rollouts are under way than the cap, and all finish', async (t) => {
  const own = await install(t, swell.plane, { values: { maxInFlight: 3 } });
  const apps = Array.from({ length: 24 }, (_, n) => own.app(workloadKinds[n % 3]));
  await Promise.all(apps.map((app, n) => app.deploy(app.readingBoth({ pods: Number(n < 6) }))));
  await Promise.all(apps.slice(0, 6).map((app) => app.running()));
  await Promise.all(apps.map((app) => app.secret.edit({ a: '2' })));
  await until('a first rollout', () => own.swell.metric('swell_rollouts_total'));
  await own.restart();
  const outcomeOf = ({ metadata }) => JSON.parse(metadata.annotations['swell/rollout'] ?? '{"outcome":"none"}').outcome;
  for (const app of apps) await app.until('finished', (object) => outcomeOf(object) === 'complete');

  const writes = (await Promise.all(apps.map((app) => app.history())))
    .flat()
    .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
  const underWay = new Set();
  const sizes = writes.map((object) => {
    underWay[outcomeOf(object) ? 'delete' : 'add'](object.metadata.uid);
    return underWay.size;
  });
  t.equal(Math.max(...sizes), 3);
});

t.test('a Failed or Stale rollout gives its place up, and a fix does not wait for one', async (t) => {
  const own = await install(t, swell.plane, { values: { maxInFlight: 1 } });
  const [bad, stale, waiting] = await Promise.all([
    own.app().deploy({ pods: 1 }),
    own.app('StatefulSet').deploy({ pods: 1, spec: { updateStrategy: { type: 'OnDelete' } } }),
    own.app().deploy(),
  ]);
  await Promise.all([bad.running(), stale.running()]);
  await stale.rollsOn(() => stale.configMap.edit({ a: '2' }));
  await bad.rollsOn(() => bad.configMap.edit({ a: 'broken' }));
  await waiting.configMap.edit({ a: '2' });
  await until('it to wait', () => own.swell.metric('swell_workloads{phase="Pending"}'));
  await bad.rollsOn(() => bad.configMap.edit({ b: 'broken' }));
  t.equal(await waiting.rollouts(), 0);
  await waiting.rollsOn(() => bad.patch({ spec: { progressDeadlineSeconds: 1 } }));
});

t.test('a child that keeps changing gets few rollouts and a warning, and its last value is delivered', async (t) => {
  const own = await install(t, swell.plane, { values: { flapQuiet: '1h' } });
  const [noisy, calm] = [await own.app().deploy(), await own.app().deploy()];
  let edits = 0;
  while (edits < 40 || (await noisy.events('ConfigFlapping')).length === 0) {
    await noisy.configMap.edit({ a: `value ${edits++}` });
    await sleep(50);
  }
  t.equal(await noisy.rollouts(), 5);
  for (const a of ['tpyo', 'tyop', 'typo']) await calm.rollsOn(() => calm.configMap.edit({ a }));
  t.same(await calm.events('ConfigFlapping'), []);

  await own.restart(['--flap-quiet=2s']);
  for (let n = 0; n < 30; n++) await Promise.all([noisy.configMap.edit({ a: `again ${n}` }), sleep(50)]);
  const last = await expectedStamp(noisy);
  await noisy.until('the last value', (object) => stampOf(object) === last);
});

t.test('an operator that reverts every stamp gets a warning and a back-off, not a loop', async (t) => {
  const own = await install(t, swell.plane, { values: { ...NO_WEBHOOK, flapQuiet: '1h' } });
  const app = await own.app().deploy();
  const revert = () => app.patch({ spec: { template: { metadata: { annotations: { [STAMP]: null } } } } });
  await revert();
  await app.until('a stamp again', stampOf);
  await revert();
  await app.event('StampUndone');
  await own.caughtUp();
  t.equal(stampOf(await app.get()), undefined);
});
