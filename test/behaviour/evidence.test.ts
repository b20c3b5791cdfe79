import t from 'tap';
import { install, NO_WEBHOOK, sharedPlane } from '../fixtures/installation.ts';
import { envFrom, fromConfigMap, recordOf, STAMP, stampOf } from '../fixtures/manifests.ts';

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
