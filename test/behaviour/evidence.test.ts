import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { install, NO_WEBHOOK, sharedPlane } from '../fixtures/installation.ts';
import { envFrom, fromConfigMap, fromSecret, OPT_IN, recordOf, STAMP, stampOf } from '../fixtures/manifests.ts';

// With no record of what pods started on, swell goes by the evidence, or says that it assumes.

const plane = await sharedPlane(t);
const RELOADER = { ...NO_WEBHOOK, reloader: { enabled: true } };
const AUTO = { optIn: false, annotations: { 'reloader.stakater.com/auto': 'true' } };
const swell = await install(t, plane, { values: RELOADER });
t.jobs = 8;

for (const how of ['removes the stamp', 'replaces the workload']) {
  t.test(`when something ${how}, that is no first adoption`, async (t) => {
    const app = await swell.app().deploy(AUTO);
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    const stamp = stampOf(await app.get());
    if (how === 'replaces the workload') await app.replace(AUTO);
    else await app.patch({ spec: { template: { metadata: { annotations: { [STAMP]: null } } } } });
    t.equal(stampOf(await app.until('a stamp again', stampOf)), stamp);
  });
}

t.test('one write that adds match and changes the data rolls', async (t) => {
  const app = await swell.app().deploy({ optIn: false, annotations: { 'reloader.stakater.com/search': 'true' } });
  const metadata = { annotations: { 'reloader.stakater.com/match': 'true' } };
  await app.rollsOn(() => app.configMap.patch({ metadata, data: { a: '2' } }));
  t.equal(await app.rollouts(), 1);
});

t.test('a required Secret that came while swell was down rolls only if pods started before its edit', async (t) => {
  const own = await install(t, plane, { values: RELOADER });
  const [edited, untouched] = [own.app(), own.app()];
  for (const app of [edited, untouched]) {
    await app.create({ ...AUTO, ...envFrom(fromSecret(app.secret.name)), pods: 1 });
    await app.until('a record', recordOf);
  }
  await own.restart([], async () => {
    await Promise.all([edited, untouched].map((app) => app.secret.create().then(() => app.outlastSlack())));
    await edited.secret.edit({ a: '2' });
  });
  await edited.event('ConfigChanged');
  await own.caughtUp();
  t.same([await edited.rollouts(), await untouched.rollouts()], [1, 0]);
});

t.test('an optional ConfigMap that comes or goes rolls as --reload-on-create and --reload-on-delete say', async (t) => {
  const rolloutsWith = async (flag: string) => {
    const own = await install(t, plane, { values: RELOADER, args: [flag] });
    const app = own.app();
    await app.create({ ...AUTO, ...envFrom(fromConfigMap(app.configMap.name, true)) });
    await app.until('a record', recordOf);
    const counts: number[] = [];
    for (const step of [() => app.configMap.create(), () => app.configMap.delete()]) {
      await step();
      await own.caughtUp();
      counts.push(await app.rollouts());
    }
    return counts;
  };
  t.same(await Promise.all(['--reload-on-create', '--reload-on-delete'].map(rolloutsWith)), [
    [1, 1],
    [0, 1],
  ]);
});

t.test('a Secret that was missing at the adoption, and returns rotated, rolls', async (t) => {
  const own = await install(t, plane, { values: { adoptExisting: true } });
  const app = own.app();
  await app.secret.create();
  await app.create({ optIn: false, pods: 1, ...envFrom(fromSecret(app.secret.name)) });
  await app.outlastSlack();
  await app.secret.delete();
  await app.annotate({ [OPT_IN]: 'true' });
  await app.until('a record', recordOf);
  await app.rollsOn(() => app.secret.create({ a: 'rotated' }));
  t.equal(await app.rollouts(), 1);
});

t.test('when an exclusion ends, a child that changed meanwhile rolls, and one that did not does not', async (t) => {
  const [edited, untouched] = await Promise.all([swell.app(), swell.app()].map((app) => app.deploy({ pods: 1 })));
  const both = [edited!, untouched!];
  for (const app of both) {
    await app.until('a stamp', stampOf);
    await app.outlastSlack();
    await app.annotate({ 'swell/exclude': app.configMap.label });
    await app.event('InvalidAnnotation', /read only by environment or subPath/);
  }
  await edited!.configMap.edit({ a: '2' });
  await edited!.until('noted it', (object) => recordOf(object).notes[edited!.configMap.label].differsSince);
  t.match(await swell.status(edited!), { phase: 'Current', reason: /not counting what is excluded/ });
  await untouched!.annotate({ 'swell/exclude': null });
  await edited!.rollsOn(() => edited!.annotate({ 'swell/exclude': null }));
  await swell.caughtUp();
  t.same(await Promise.all(both.map((app) => app.rollouts())), [2, 1], 'the first of each is the opt-in');
});

t.test('a first adoption restarts nothing, and says what it assumes until a rollout proves it', async (t) => {
  const app = swell.app();
  await app.configMap.create();
  await app.create({ optIn: false, pods: 1 });
  const [pod] = await (await app.outlastSlack()).running();
  await app.configMap.edit({ a: '2' });
  await app.annotate(AUTO.annotations);
  await app.until('a record', recordOf);
  const { phase, reason } = await swell.status(app);
  t.match(
    [phase, reason],
    ['Current', new RegExp(`assumed.*${pod.metadata.name} may have started before its last write`)],
  );
  t.equal(await app.rollouts(), 0);

  await app.configMap.edit({ a: '3' });
  await app.event('RolloutComplete');
  t.equal((await swell.status(app)).reason, 'all pods run on the current configuration');
});

t.test('what a standby saw of a replace or a create counts when it comes to lead', async (t) => {
  const own = await install(t, plane, { values: { ...RELOADER, replicas: 2 } });
  const [replaced, created, leader] = [await own.app().deploy(AUTO), own.app(), own.swell];
  await replaced.rollsOn(() => replaced.configMap.edit({ a: '2' }));
  await own.start();
  leader.child.kill('SIGKILL');
  await Promise.all([replaced.replace(AUTO), created.configMap.create()]);
  await created.create({ ...AUTO, pods: 1 });
  await created.outlastSlack();
  await created.configMap.edit({ a: '2' });
  for (const app of [replaced, created]) t.ok(await app.until('a stamp', stampOf));
});

t.test('a key that was removed during an exclusion rolls when that ends, under another leader too', async (t) => {
  const own = await install(t, plane);
  const app = own.app();
  await (await app.deploy({ pods: 1, annotations: { 'swell/exclude': app.configMap.label } })).outlastSlack();
  await own.restart([], () => app.configMap.patch({ data: { a: null } }));
  await own.caughtUp();
  await app.rollsOn(() => app.annotate({ 'swell/exclude': null }));
  t.equal(await app.rollouts(), 1);
});

t.test(
  'excluding one more key restarts nothing, nor does the end of an exclusion that all pods came after',
  async (t) => {
    const own = await install(t, plane);
    const app = own.app();
    const exclude = (...keys: string[]) =>
      app
        .annotate({ 'swell/exclude': keys.map((key) => `${app.configMap.label}/${key}`).join() })
        .then(() => own.caughtUp());
    await app.deploy();
    await exclude('a');
    await app.configMap.edit({ a: '2' });
    await exclude('a', 'b');
    // Start times are cut to the second, and get a second of slack.
    await sleep(2100);
    await app.patch({ spec: { replicas: 1 } });
    await app.running();
    await exclude();
    t.equal(await app.rollouts(), 0);
  },
);
