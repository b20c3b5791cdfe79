import t from 'tap';
import { until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, ownPlane } from '../fixtures/installation.ts';
import { isHeld, OPT_IN, PAUSED, PINNED, recordOf, RESUMED, secretKey, stampOf } from '../fixtures/manifests.ts';

// Argo's own controller does not run, so the tests write a Rollout's status for it, in the words of v1.9.1.

const plane = await ownPlane(t, { bare: true });
const swell = await install(t, plane, { values: { argoRollouts: { enabled: true }, reloader: { enabled: true } } });

await swell.caughtUp();
const withoutCrd = { output: swell.output(), ready: await swell.swell.isReady() };

const version = { name: 'v1alpha1', served: true, storage: true, subresources: { status: {} } };
await plane.api.create({
  kind: 'CustomResourceDefinition',
  metadata: { name: 'rollouts.argoproj.io' },
  spec: {
    group: 'argoproj.io',
    scope: 'Namespaced',
    names: { kind: 'Rollout', plural: 'rollouts' },
    versions: [
      { ...version, schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } } },
    ],
  },
});
await until('the CRD', () => plane.api.list('Rollout').catch(() => undefined));
await swell.watch('Rollout');
t.jobs = 5;

async function report(rollout: App, phase: string, deployment?: App, message: string | null = null) {
  const generationOf = async (app?: App) => app && String((await app.get()).metadata.generation);
  const status = {
    phase,
    message,
    observedGeneration: await generationOf(rollout),
    workloadObservedGeneration: await generationOf(deployment),
  };
  await plane.api.call('PATCH', `${rollout.path}/status`, { status });
}
const RESTART = { 'reloader.stakater.com/auto': 'true', 'reloader.stakater.com/rollout-strategy': 'restart' };

async function referring(annotations, optInDeployment = false) {
  const [deployment, rollout] = [swell.app(), swell.app('Rollout')];
  await deployment.configMap.create();
  await deployment.create({ optIn: optInDeployment });
  const workloadRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: deployment.name };
  await rollout.create({ optIn: false, annotations, spec: { template: undefined, workloadRef } });
  return { deployment, rollout };
}

t.test('without the CRD, swell said so and carried on', (t) => {
  t.match(withoutCrd, { output: 'no CRD for rollouts', ready: true });
  t.end();
});

t.test('a Rollout is held, released, rolled, and followed by its status', async (t) => {
  const app = swell.app('Rollout');
  t.ok(isHeld((await app.create()).body));
  await app.rollsOn(() => app.configMap.create());
  await app.until(
    'no claim by swell',
    ({ metadata }) => !JSON.stringify(metadata.managedFields).includes('f:schedulerName'),
  );
  await app.rollsOn(() => app.configMap.edit({ a: '2' }));
  for (const [phase, reason] of [
    ['Paused', 'RolloutStale'],
    ['Degraded', 'RolloutFailed'],
    ['Healthy', 'RolloutComplete'],
  ]) {
    await report(app, phase!);
    await app.event(reason!);
  }
  t.equal(await app.rollouts(), 2);
});

t.test('the restart strategy sets restartAt and leaves the template', async (t) => {
  const app = await swell.app('Rollout').deploy({ optIn: false, annotations: RESTART });
  await app.configMap.edit({ a: '2' });
  const first = (await app.until('restartAt', ({ spec }) => spec.restartAt)).spec.restartAt;
  await app.configMap.edit({ a: '3' });
  await app.until('a later restartAt', ({ spec }) => spec.restartAt > first);
  t.equal(await app.rollouts(), 0);
});

t.test('with the restart strategy, an edit is not left to a new template, which may be taken back', async (t) => {
  const app = await swell.app('Rollout').deploy({ optIn: false, annotations: { ...RESTART, ...PAUSED } });
  const { children } = recordOf(await app.get());
  await app.configMap.edit({ a: '2' });
  t.same(recordOf((await app.setImage('app:2')).body).children, children);
  await app.setImage('app:1');
  await app.annotate(RESUMED);
  await app.until('restartAt', ({ spec }) => spec.restartAt);
});

t.test('with the restart strategy, a template that reads one more key needs no restart', async (t) => {
  const app = swell.app('Rollout');
  const env = (...keys: string[]) => keys.map((key) => secretKey(app.secret.name, key));
  await app.deploy({ optIn: false, annotations: RESTART, container: { env: env('a') } });
  for (const value of [env('a', 'b'), env('a')]) {
    await app.patch([{ op: 'replace', path: '/spec/template/spec/containers/0/env', value }], 'json-patch+json');
    await swell.caughtUp();
    t.equal((await app.get()).spec.restartAt, undefined);
  }
});

for (const annotations of [{}, { 'swell/stage': '1' }]) {
  t.test(`an abort is no missed deadline, and takes no content back: ${JSON.stringify(annotations)}`, async (t) => {
    const app = await swell.app('Rollout').deploy({ annotations });
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    await report(app, 'Degraded', undefined, 'RolloutAborted: Rollout aborted update to revision 2');
    const why = new RegExp(`aborted update to revision 2; every pod that starts gets the new ${app.configMap.label}`);
    t.match((await app.event('RolloutFailed')).message, why);
    t.match(await swell.status(app), { phase: 'Failed', reason: why });
  });
}

t.test('the commands take either name of a workloadRef pair', async (t) => {
  for (const annotations of [{ [OPT_IN]: 'true' }, RESTART]) {
    const { deployment, rollout } = await referring(annotations);
    await (annotations === RESTART ? rollout : deployment).until('a record', recordOf);
    await report(rollout, 'Paused', deployment);
    const next = [{ command: `kubectl argo rollouts promote ${rollout.name} -n ${swell.namespace}` }];
    for (const half of [deployment, rollout]) t.match(await swell.status(half), { phase: 'Stale', next }, half.label);
    await rollout.annotate(PAUSED);
    await swell.caughtUp();
    await deployment.configMap.edit({ a: '2' });
    const other = annotations === RESTART ? deployment : rollout;
    t.match(await swell.run('approve', other.label), { status: 0, stdout: /approved/ });
  }
});

for (const [name, annotations, both] of [
  ["Reloader's", { 'reloader.stakater.com/auto': 'true' }, false],
  ["Wave's", { [OPT_IN]: 'true' }, false],
  ['both', { [OPT_IN]: 'true' }, true],
] as const) {
  t.test(`with workloadRef and ${name} opt-in, an edit is one rollout of the Deployment's template`, async (t) => {
    const { deployment, rollout } = await referring(annotations, both);
    await deployment.until('a record', recordOf);
    t.ok(recordOf((await deployment.replace({ optIn: both })).body), 'the webhook knows that it has not opted out');
    const before = await deployment.rollouts();
    await deployment.rollsOn(() => deployment.configMap.edit({ a: '2' }));
    await report(rollout, 'Healthy', deployment);
    await rollout.event('RolloutComplete');
    t.same([(await deployment.rollouts()) - before, (await rollout.get()).spec.template], [1, undefined]);
  });
}

t.test('with workloadRef and the restart strategy, the Deployment is not touched', async (t) => {
  const { deployment, rollout } = await referring(RESTART);
  await rollout.until('a record', recordOf);
  await deployment.configMap.edit({ a: '2' });
  await rollout.until('restartAt', ({ spec }) => spec.restartAt);
  t.equal(stampOf(await deployment.get()), undefined);
});

t.test('an unchanged apply of a paused Rollout keeps the pause, after Argo has added its defaults', async (t) => {
  const app = await swell.app('Rollout').deploy({ annotations: PAUSED });
  const stamp = stampOf(await app.get());
  await app.patch([{ op: 'add', path: '/spec/template/spec/containers/0/resources', value: {} }], 'json-patch+json');
  await app.configMap.edit({ a: '2' });
  const { containers } = app.manifest().spec.template.spec;
  t.equal(stampOf((await app.patch({ spec: { template: { spec: { containers } } } })).body), stamp);
});

t.test('a Rollout whose first revision would stay the stable one is not held', async (t) => {
  for (const strategy of [{ canary: { steps: [{ setWeight: 20 }, { pause: {} }] } }, { blueGreen: {} }])
    t.notOk(isHeld((await swell.app('Rollout').create({ spec: { strategy } })).body));
});

t.test('a Rollout is not pinned, and says so', async (t) => {
  const app = swell.app('Rollout');
  await app.configMap.create();
  t.match((await app.create({ annotations: PINNED })).warnings, [/swell cannot pin a Rollout/]);
});
