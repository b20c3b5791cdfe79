import t from 'tap';
import { until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import {
  base64,
  childManifest,
  configMapKey,
  envFrom,
  fromConfigMap,
  isHeld,
  mounting,
  OPT_IN,
} from '../fixtures/manifests.ts';

// What swell takes for read, required and worth holding. test/node/kubelet.test.ts shows that the kubelet agrees.

const swell = await install(t, await sharedPlane(t));
t.jobs = 8;

const byMount = (app: App, mount) => mounting({ configMap: { name: app.configMap.name } }, mount);

t.test('a subPath reads one key, and a subPathExpr all of them', async (t) => {
  const [narrow, wide] = [swell.app(), swell.app()];
  await narrow.deploy(byMount(narrow, { subPath: 'a' }));
  await wide.deploy(byMount(wide, { subPathExpr: '$(FILE)' }));
  await narrow.configMap.edit({ b: '2' });
  await wide.rollsOn(() => wide.configMap.edit({ b: '2' }));
  await swell.caughtUp();
  t.equal(await narrow.rollouts(), 0);
  await narrow.rollsOn(() => narrow.configMap.edit({ a: '2' }));
});

t.test('deleting the key that a subPath names blocks', async (t) => {
  const app = swell.app();
  await app.deploy(byMount(app, { subPath: 'a' }));
  await app.configMap.patch({ data: { a: null } });
  await app.event('ChildMissing', /key a.*empty folder/);
  t.same([(await swell.status(app)).phase, await app.rollouts()], ['Blocked', 0]);
});

t.test('a subPath whose key was never there gets a warning, and blocks nothing', async (t) => {
  const app = swell.app();
  const shape = byMount(app, { subPath: 'never' });
  await app.deploy({ ...shape, container: { ...shape.container, envFrom: [fromConfigMap(app.configMap.name)] } });
  await app.event('ChildMissing', /key never.*have an empty folder/);
  await app.rollsOn(() => app.configMap.edit({ a: '2' }));
  t.match((await swell.status(app)).warnings, [/empty folder/]);
});

t.test('an optional key that is absent stays absent, whether its ConfigMap comes or goes', async (t) => {
  const app = swell.app();
  const configMapKeyRef = { name: app.configMap.name, key: 'wanted', optional: true };
  await app.create({ container: { env: [{ name: 'VAR', valueFrom: { configMapKeyRef } }] } });
  for (const step of ['create', 'delete', 'create'] as const) {
    await app.configMap[step]();
    await swell.caughtUp();
  }
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => app.configMap.edit({ wanted: '1' }));
  await app.rollsOn(() => app.configMap.delete());
});

t.test('the environment does not read binaryData', async (t) => {
  const [byKey, whole] = [swell.app(), await swell.app().deploy()];
  await byKey.deploy({ container: { env: [configMapKey(byKey.configMap.name, 'a')] } });
  await whole.configMap.patch({ binaryData: { blob: base64('1') } });
  await byKey.configMap.patch({ data: { a: null }, binaryData: { a: base64('2') } });
  await byKey.event('ChildMissing', /key a/);
  await swell.caughtUp();
  t.same([await byKey.rollouts(), await whole.rollouts()], [0, 0]);
});

t.test('a missing volume that no container mounts neither holds nor blocks', async (t) => {
  const app = swell.app();
  await app.configMap.create();
  const { body, warnings } = await app.create({ pod: { volumes: [{ name: 'idle', secret: { secretName: 'none' } }] } });
  t.same([isHeld(body), warnings], [false, []]);
  await app.rollsOn(() => app.configMap.edit({ a: '2' }));
});

t.test('a Secret that a CSI volume may be about to sync does not hold, even if it is mounted', async (t) => {
  const app = swell.app();
  const shape = mounting({ secret: { secretName: app.secret.name } });
  shape.pod.volumes.push({ name: 'store', csi: { driver: 'secrets-store.csi.k8s.io' } });
  t.notOk(isHeld((await app.create(shape)).body));
});

t.test('replacing an immutable ConfigMap warns, in plan too, and is not plainly Current', async (t) => {
  const app = swell.app();
  const manifest = (a: string) => ({
    ...childManifest('ConfigMap', app.namespace, app.configMap.name, { a }),
    immutable: true,
  });
  const plan = () => swell.command(['plan', '-f', '-'], JSON.stringify(manifest('2')));
  await swell.api.create(manifest('1'));
  await app.create({ pods: 1 });
  await app.running();
  t.match((await plan()).stderr, /immutable.*a new name/);
  await app.configMap.delete();
  t.match((await plan()).stderr, /Warning: .*immutable.*a new name/);
  await swell.api.create(manifest('2'));
  await app.event('ImmutableReplaced', /a new name/);
  await app.event('RolloutComplete');
  t.match(await swell.status(app), { phase: 'Stale', reason: /immutable/ });
  const later = swell.app();
  await later.create({ pods: 1, ...envFrom(fromConfigMap(app.configMap.name)) });
  await later.event('ImmutableReplaced');
});

t.test('a full quota that keeps a released Deployment from its new pods is reported, with the way out', async (t) => {
  const own = await install(t, swell.plane);
  const app = own.app();
  await app.create({ pods: 1 });
  await until('the held pod', async () => (await app.pods()).length > 0);
  await own.fillQuota('pods', {
    kind: 'Pod',
    metadata: { name: 'probe' },
    spec: { containers: [{ name: 'app', image: 'app' }] },
  });
  await app.configMap.create();
  t.match((await app.event('PodsStillHeld')).message, /exceeded quota.*kubectl delete replicaset/);
});

t.test('a replace that fits the limit on annotations only without the record is allowed', async (t) => {
  const app = await swell.app().deploy();
  const room = 256 * 1024 - OPT_IN.length - 'true'.length - 'big'.length;
  const { warnings } = await app.replace({ annotations: { big: 'x'.repeat(room - 60) } });
  t.match(warnings, [/leaves it alone/]);
});
