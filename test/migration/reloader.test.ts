import t from 'tap';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import { idle } from '../fixtures/catch-up.ts';
import { install, NO_WEBHOOK, sharedPlane } from '../fixtures/installation.ts';
import { isHeld, recordOf, stampOf, workloadKinds, type Shape } from '../fixtures/manifests.ts';
import { reloaderCases } from './reloader-cases.ts';

const plane = await sharedPlane(t);
const swell = await install(t, plane, { values: { reloader: { enabled: true } } });
t.jobs = 6;

const R = 'reloader.stakater.com';
const auto = (shape: Shape = {}): Shape => ({
  optIn: false,
  ...shape,
  annotations: { [`${R}/auto`]: 'true', ...shape.annotations },
});

t.test("Reloader's annotations, with its precedence", async (t) => {
  const cases = Object.entries(reloaderCases).map(([name, make]) => {
    const app = swell.app();
    return { name, app, ...make(app) };
  });
  for (const { app, shape, childAnnotations } of cases) {
    await Promise.all([
      app.configMap.create(undefined, childAnnotations),
      app.secret.create(undefined, childAnnotations),
    ]);
    await app.create(app.readingBoth({ optIn: false, ...shape }));
  }
  await swell.caughtUp();
  const rolled = cases.map((): string[] => []);
  for (const which of ['configMap', 'secret'] as const) {
    await Promise.all(
      cases.map(({ app, rolls }) =>
        rolls.includes(which) ? app.rollsOn(() => app[which].edit({ a: '2' })) : app[which].edit({ a: '2' }),
      ),
    );
    await swell.caughtUp();
    for (const [n, { app }] of cases.entries()) if ((await app.rollouts()) > rolled[n]!.length) rolled[n]!.push(which);
  }
  cases.forEach(({ name, rolls }, n) => t.same(rolled[n], rolls, name));
});

t.test('it is off by default, and turning it on takes workloads over with their templates as they are', async (t) => {
  const own = await install(t, plane);
  const marked = auto({ templateAnnotations: { [`${R}/last-reloaded-from`]: '{}' } });
  const apps = workloadKinds.map((kind) => own.app(kind));
  for (const app of apps) await Promise.all([app.configMap.create(), app.create(marked)]);
  await own.caughtUp();
  for (const app of apps) t.equal(recordOf(await app.get()), null);
  await own.restart(['--reloader']);
  for (const app of apps) {
    await app.until('a record', recordOf);
    t.equal(await app.rollouts(), 0);
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    t.ok((await app.get()).spec.template.metadata.annotations[`${R}/last-reloaded-from`]);
  }
});

t.test('it is never held, and a child that comes is recorded without a rollout', async (t) => {
  const app = swell.app();
  const { body } = await app.create(auto());
  t.same([isHeld(body), stampOf(body)], [false, undefined]);
  await app.configMap.create();
  await app.until('the child on record', (object) => recordOf(object).children[app.configMap.label]);
  t.equal(await app.rollouts(), 0);
});

t.test('a change is not lost while another child is missing, and an unmounted volume is not missed', async (t) => {
  const own = await install(t, plane, { values: { reloader: { enabled: true }, ...NO_WEBHOOK } });
  const app = own.app();
  await app.configMap.create();
  await app.create(app.readingBoth(auto({ pod: { volumes: [{ name: 'tls', secret: { secretName: 'none' } }] } })));
  await app.until('a record', recordOf);
  await app.configMap.edit({ a: '2' });
  await own.caughtUp();
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => app.secret.create());
});

t.test('a change that goes out with a new image stays when the image is taken back', async (t) => {
  const app = await swell.app().deploy(auto({ annotations: { 'swell/paused': 'true' } }));
  const { template } = (await app.get()).spec;
  await app.configMap.edit({ a: '2' });
  await app.setImage('app:2');
  t.notSame((await app.setImage('app:1')).body.spec.template, template);
});

t.test(
  'a child that a pattern matches stays on record when it goes, and rolls if it comes back different',
  async (t) => {
    const app = swell.app();
    await app.create({ optIn: false, container: {}, annotations: { [`secret.${R}/reload`]: `${app.name}-s.*` } });
    await app.secret.create();
    await app.until('the child on record', (object) => recordOf(object).children[app.secret.label]);
    await app.secret.delete();
    await swell.caughtUp();
    await app.secret.create();
    await swell.caughtUp();
    await app.secret.delete();
    await swell.caughtUp();
    t.equal(await app.rollouts(), 0);
    await app.rollsOn(() => app.secret.create({ a: 'other' }));
  },
);

t.test('a bad pattern is a warning, and one that would backtrack for ever is harmless', async (t) => {
  await swell.child('ConfigMap', swell.namespace, `${'a'.repeat(200)}b`).create();
  const app = swell.app();
  await app.configMap.create();
  const { warnings } = await app.create({
    optIn: false,
    annotations: { [`configmap.${R}/reload`]: `(a+)+,(?=x),${app.configMap.name}` },
  });
  t.match([warnings.length, warnings[0]], [1, /"\(\?=x\)" is not a usable regular expression/]);
  await app.rollsOn(() => app.configMap.edit({ a: '2' }));
});

t.test('pause-period delays the rollout without pausing the Deployment', async (t) => {
  const period = `deployment.${R}/pause-period`;
  const app = await swell.app().deploy(auto({ annotations: { [period]: '1h' } }));
  await app.configMap.edit({ a: '2' });
  await swell.caughtUp();
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => app.annotate({ [period]: '1s' }));
  t.notOk((await app.history()).some(({ spec }) => spec.paused));
});

t.test('Jobs and CronJobs are left alone, with a warning', async (t) => {
  const app = swell.app();
  await app.configMap.create();
  const { metadata, spec } = app.manifest(auto({ pod: { restartPolicy: 'Never' } }));
  const job = { template: spec.template, completions: 0 };
  for (const [kind, spec] of [
    ['Job', job],
    ['CronJob', { schedule: '* * * * *', suspend: true, jobTemplate: { spec: job } }],
  ] as const) {
    t.match((await swell.api.send('POST', pathTo(kind, swell.namespace), { metadata, spec })).warnings, [
      /Jobs and CronJobs are left alone/,
    ]);
  }
  const jobs = async () => (await swell.api.list('Job', swell.namespace)).map((one) => one.metadata.uid);
  const before = await jobs();
  await app.configMap.edit({ a: '2' });
  await swell.caughtUp();
  t.same([await jobs(), before.length], [before, 1]);
});

t.test(
  '--auto-reload-all follows whatever does not opt out, and with secrets ignored needs no right on them',
  async (t) => {
    const own = await install(t, plane, {
      values: { reloader: { enabled: true, autoReloadAll: true }, resourcesToIgnore: ['secrets'] },
    });
    t.match((await own.kubectl(['--kubeconfig', own.kubeconfig, 'get', 'secrets'])).stderr, /forbidden/);
    const [out, plain, wave] = [own.app(), own.app(), own.app()];
    for (const app of [out, plain, wave]) await app.configMap.create();
    await out.create(auto({ annotations: { [`${R}/auto`]: 'false' } }));
    await plain.create(plain.readingBoth({ optIn: false }));
    t.notOk(isHeld((await wave.create(wave.readingBoth())).body), 'a Secret is never taken for missing');
    await out.configMap.edit({ a: '2' });
    for (const app of [plain, wave]) await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    t.equal(await out.rollouts(), 0);
  },
);

t.test('--namespace-selector follows the labels live, and --namespaces-to-ignore wins', async (t) => {
  const own = await install(t, plane, { values: { namespaces: [], namespaceSelector: 'unset' }, start: false });
  const label = own.namespace;
  const [app, ignored] = [own.app(), own.app().manifest({ container: {} })];
  await app.configMap.create();
  await app.create();
  const { metadata } = await own.api.create({
    ...ignored,
    metadata: { ...ignored.metadata, namespace: own.otherNamespace },
  });
  // No sentinel would be seen here. A new leader has queued all that it listed.
  await own.start([`--namespace-selector=${label}:*`, `--namespaces-to-ignore=${own.otherNamespace}`]);
  await until('it to lead', () => own.swell.metric('swell_leader'));
  await idle(own.swell);
  t.same([await own.swell.metric('swell_workloads'), recordOf(await app.get())], [0, null]);
  for (const name of [own.otherNamespace, own.namespace])
    await own.api.call('PATCH', pathTo('Namespace', undefined, name), { metadata: { labels: { [label]: 'x' } } });
  await app.until('a record', recordOf);
  await own.caughtUp();
  t.equal(recordOf(await own.api.call('GET', pathTo('Deployment', own.otherNamespace, metadata.name))), null);
  await own.api.call('PATCH', pathTo('Namespace', undefined, own.namespace), {
    metadata: { labels: { [label]: null } },
  });
  await until('it to let go', async () => (await own.swell.metric('swell_workloads')) === 0);
});
