import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import { install, PINNING, sharedPlane, type Installation } from '../fixtures/installation.ts';
import {
  base64,
  configMapKey,
  envFrom,
  fromConfigMap,
  fromSecret,
  mounting,
  PAUSED,
  PINNED,
  secretKey,
  workloadKinds,
  type Shape,
} from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 3;

const PLAIN = { optIn: false, pods: 1 };
const itemsOf = async (swell: Installation, ...args: string[]) =>
  Object.fromEntries(
    JSON.parse(await succeed(swell.run('audit', '-o', 'json', ...args))).items.map((item) => [item.name, item]),
  );

t.test('with no controller, it finds what is stale and what would not restart, and its fixes work', async (t) => {
  const swell = await install(t, plane, { start: false });
  const volume = (name: string, mount?: Json) => mounting({ configMap: { name } }, mount);
  const shapes: Record<string, (name: string) => Shape> = {
    environment: () => ({}),
    'sub-path': (name) => volume(name, { subPath: 'a' }),
    file: (name) => volume(name),
    'other-key': (name) => ({ container: { env: [configMapKey(name, 'b')] } }),
    untouched: () => envFrom(fromSecret('db')),
    broken: () => ({ container: { env: [secretKey('gone', 'a')] } }),
  };
  const [config, gone] = [
    swell.child('ConfigMap', swell.namespace, 'shared'),
    swell.child('Secret', swell.namespace, 'gone'),
  ];
  await Promise.all([
    config.create(),
    gone.create(),
    swell.child('Secret', swell.namespace, 'db').create({ a: 'TOP-SECRET' }),
  ]);
  // Removing a key leaves no time behind, so it shows only against a pod that started in the second of the last write.
  await sleep(1000);
  const apps = await Promise.all(
    Object.entries(shapes).map(async ([name, shape], n) => {
      const app = swell.app(workloadKinds[n % 3], name);
      await app.create({ ...PLAIN, ...envFrom(fromConfigMap('shared')), ...shape('shared') });
      return app.outlastSlack();
    }),
  );
  t.match(await swell.run('audit', '--exit-code'), {
    status: 0,
    stdout: /^Read by the most[^]*configmap\/shared +4\n[^]*6 workloads: 0 stale/,
  });

  await swell.api.call('PATCH', `${config.path}?fieldManager=editor`, { data: { a: '2' } });
  await gone.patch({ data: { a: null } });
  const items = await itemsOf(swell);
  t.same(
    apps.map(({ name }) => [items[name].stale, items[name].staleChildren[0]?.via]),
    [
      [true, 'environment'],
      [true, 'subPath'],
      [true, 'file'],
      [false, undefined],
      [false, undefined],
      [false, undefined],
    ],
  );
  t.match(items.environment, {
    restartedBy: null,
    staleChildren: [{ name: 'shared', certainty: 'likely', changedBy: 'editor', pods: [/^environment-/] }],
  });
  t.match(items.broken.missing, [{ kind: 'Secret', name: 'gone', keys: ['a'] }]);
  const { status, stdout } = await swell.run('audit', '--exit-code');
  t.equal(status, 1);
  t.notMatch(stdout + JSON.stringify(items), new RegExp(`TOP-SECRET|${base64('TOP-SECRET')}`));

  const fixes = /To fix them:\n([^]*?)\n\n/.exec(stdout)![1]!.split('\n');
  t.equal(fixes.length, 4);
  for (const fix of fixes)
    await succeed(
      swell.kubectl(
        fix
          .trim()
          .split(' ')
          .slice(1)
          .map((word) => word.replace(/^'|'$/g, '')),
      ),
    );
  // The key that it was given back is one more change.
  await succeed(swell.kubectl(['rollout', 'restart', 'daemonset/broken']));
  await until('a clean audit', async () => (await swell.run('audit', '--exit-code')).status === 0, 90, 500);
});

t.test("swell's record makes a finding certain, and clears one that only a label caused", async (t) => {
  const swell = await install(t, plane, { values: PINNING });
  const deploy = async (annotations = {}) => (await swell.app().deploy({ pods: 1, annotations })).outlastSlack();
  const [paused, pinned, labelled] = await Promise.all([deploy(PAUSED), deploy({ ...PAUSED, ...PINNED }), deploy()]);
  await Promise.all([paused, pinned].map((app) => app.configMap.edit({ a: '2' })));
  await labelled.configMap.patch({ metadata: { labels: { team: 'a' } } });
  const items = await itemsOf(swell);
  t.match(items[paused.name], {
    stale: true,
    restartedBy: 'swell',
    staleChildren: [{ certainty: 'certain', via: 'environment' }],
    fixes: [/^swell status/],
  });
  t.match(items[pinned.name].staleChildren, [{ certainty: 'certain', via: 'snapshot' }]);
  t.equal(items[labelled.name].stale, false);
});

t.test('what the user may not read is unknown, never fine', async (t) => {
  const swell = await install(t, plane, { start: false });
  const app = swell.app();
  await Promise.all([app.configMap.create(), app.secret.create()]);
  await app.create(app.readingBoth(PLAIN));
  for (const [resources, unknown] of [
    ['configmaps,pods', app.secret.label],
    ['configmaps,secrets', 'its pods'],
  ] as const) {
    const kubeconfig = await swell.userWith(`deployments,statefulsets,daemonsets,${resources}`);
    const item = (await itemsOf(swell, '--kubeconfig', kubeconfig))[app.name];
    t.strictSame([item.stale, item.unknown], [null, [unknown]]);
    t.match(await swell.run('audit', '--exit-code', '--kubeconfig', kubeconfig), { status: 1, stdout: /1 unknown/ });
  }
});

t.test("another manager's annotation is no change, and a mistyped namespace is no clean bill", async (t) => {
  const swell = await install(t, plane, { start: false });
  const app = swell.app();
  await app.configMap.create();
  await app.create(PLAIN);
  const [pod] = await app.running();
  // As after one apply of both, the container starts in the second in which its ConfigMap was written.
  const [{ time: startedAt }] = (await swell.api.call('GET', app.configMap.path)).metadata.managedFields;
  const containerStatuses = [{ ...pod.status.containerStatuses[0], state: { running: { startedAt } } }];
  await swell.api.call('PATCH', `${pathTo('Pod', swell.namespace, pod.metadata.name)}/status`, {
    status: { containerStatuses },
  });
  await swell.api.call('PATCH', `${app.configMap.path}?fieldManager=other`, { metadata: { annotations: { a: 'b' } } });
  t.match(await swell.run('audit', '--exit-code'), { status: 0 });
  t.match(await swell.command(['audit', '-n', 'mistyped']), { status: 1, stderr: /there is no namespace mistyped/ });
});

t.test('it says what it could not list, leaves out a clone, and resumes a paused Deployment', async (t) => {
  const swell = await install(t, plane, { start: false });
  const [app, clone] = [swell.app(), swell.app()];
  await app.configMap.create();
  await Promise.all([app.create(PLAIN), clone.create({ optIn: false })]);
  await swell.api.call('PATCH', clone.path, {
    spec: { template: { metadata: { annotations: { 'swell/preview-template': 'a' } } } },
  });
  await app.outlastSlack();
  await swell.api.call('PATCH', app.path, { spec: { paused: true } });
  await app.configMap.edit({ a: '2' });
  const items = await itemsOf(swell);
  t.same(Object.keys(items), [app.name]);
  for (const fix of items[app.name].fixes) await t.resolves(succeed(swell.kubectl(fix.split(' ').slice(1))), fix);

  const user = ['--kubeconfig', await swell.userWith('deployments,statefulsets,configmaps,pods')];
  t.match(await swell.run('audit', ...user), { stdout: 'There may be more' });
  t.match(JSON.parse(await succeed(swell.run('audit', '-o', 'json', ...user))), { partial: true });
  t.match(await swell.command(['audit', '-A', ...user]), { status: 1, stderr: 'pass -n' });
});
