import t from 'tap';
import { afterApply } from '../../src/cli/shared/manifests/apply.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { childManifest, envFrom, fromConfigMap, isHeld, recordOf } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 3;

t.test("the arguments that Reloader's chart renders start swell, and the renamed annotations count", async (t) => {
  const annotations = { auto: 'my.example/auto', search: 'my.example/search' };
  const swell = await install(t, plane, { clusterWide: true, values: { reloader: { enabled: true, annotations } } });
  await swell.restart([
    ...['--log-format=json', '--log-level=info', '--ignored-workload-types=jobs,cronjobs'],
    `--namespace-selector="test in (${swell.namespace},other)"`,
    ...['--enable-pprof', '--pprof-addr=:6060', '--is-Argo-Rollouts=false', '--reload-strategy=annotations'],
    ...['--configmap-annotation', 'my.example/maps', '--search-match-annotation', 'my.example/match'],
    ...['--ignore-annotation', 'my.example/ignore', '--pause-deployment-time-annotation', 'my.example/at'],
    ...['--sync-after-restart=true', '--enable-ha=true'],
  ]);
  const on = (key: string) => ({ [key]: 'true' });
  const cases = [
    [1, on('my.example/auto'), {}],
    [1, on('my.example/search'), on('my.example/match')],
    [1, { 'my.example/maps': '.*4-config' }, {}],
    [1, on('my.example/auto'), on('reloader.stakater.com/ignore')],
    [0, on('my.example/auto'), on('my.example/ignore')],
    [0, on('my.example/search'), on('reloader.stakater.com/match')],
    [0, on('reloader.stakater.com/auto'), {}],
  ] as const;
  const apps = cases.map((_case, n) => swell.app('Deployment', `web${n + 2}`));
  for (const [n, [, own, ofChild]] of cases.entries()) {
    await apps[n]!.configMap.create(undefined, ofChild);
    await apps[n]!.create({ optIn: false, annotations: own });
  }
  await swell.caughtUp();
  for (const [n, app] of apps.entries())
    await (cases[n]![0] ? app.rollsOn(() => app.configMap.edit({ a: '2' })) : app.configMap.edit({ a: '2' }));
  await swell.caughtUp();
  t.same(
    await Promise.all(apps.map((app) => app.rollouts())),
    cases.map(([rollouts]) => rollouts),
  );
  t.match(await swell.status(apps[0]!), { phase: /Rolling|Current/ }, 'the commands learn the names');
  t.match(swell.output(), '--enable-pprof has no effect');
});

t.test('a child outside --resource-label-selector restarts nothing, and is not missing', async (t) => {
  // The sentinels' children have no labels.
  const swell = await install(t, plane, { args: ['--resource-label-selector=reload notin (no, never)'] });
  const app = swell.app();
  const optional = swell.child('ConfigMap');
  const outside = { metadata: { labels: { reload: 'no' } } };
  await Promise.all([app.configMap.create(), app.secret.create(), optional.create()]);
  await Promise.all([app.secret.patch(outside), optional.patch(outside)]);
  const { body } = await app.create(
    envFrom(
      fromConfigMap(app.configMap.name),
      { secretRef: { name: app.secret.name } },
      { configMapRef: { name: optional.name, optional: true } },
    ),
  );
  t.same([isHeld(body), recordOf(body).children[app.secret.label]], [false, 'ignored']);
  await Promise.all([app.secret.edit({ a: '2' }), optional.delete()]);
  await swell.caughtUp();
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => app.configMap.edit({ a: '2' }));
  await app.secret.patch({ metadata: { labels: null } });
  await app.until('the Secret on record', (object) => recordOf(object).children[app.secret.label] !== 'ignored');
  t.equal(await app.rollouts(), 1, 'coming into the selector is no change');
  await app.rollsOn(() => app.secret.edit({ a: '3' }));
});

t.test('plan goes by the labels that a child would have after the apply', async (t) => {
  const swell = await install(t, plane, { args: ['--resource-label-selector=reload!=no,tier!=none'] });
  const app = await swell.app().deploy();
  const actionWith = async (labels?: object) => {
    const manifest = childManifest('ConfigMap', swell.namespace, app.configMap.name, { a: 'other' });
    const input = JSON.stringify({ ...manifest, metadata: { ...manifest.metadata, labels } });
    const { stdout } = await swell.command(['plan', '-n', swell.namespace, '-f', '-', '-o', 'json'], input);
    return JSON.parse(stdout).items[0].action;
  };
  t.equal(await actionWith(), 'roll');
  t.equal(await actionWith({ reload: 'no' }), 'none', 'from the file');
  await app.configMap.patch({ metadata: { labels: { tier: 'none' } } });
  await app.until('it to be ignored', (object) => recordOf(object).children[app.configMap.label] === 'ignored');
  t.equal(await actionWith(), 'none', 'from the cluster');
  const applied = childManifest('ConfigMap', swell.namespace, app.configMap.name, { a: '1' });
  const labelled = { ...applied, metadata: { ...applied.metadata, labels: { own: '1' } } };
  await swell.kubectl(['apply', '-f', '-'], JSON.stringify(labelled));
  const predicted = afterApply(await swell.api.call('GET', app.configMap.path), applied, undefined).metadata?.labels;
  await swell.kubectl(['apply', '-f', '-'], JSON.stringify(applied));
  const { labels } = (await swell.api.call('GET', app.configMap.path)).metadata;
  t.same([labels, predicted], [undefined, {}], 'a file with no labels removes those of others too');
});
