import t from 'tap';
import { apiVersionOf, pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { installCrd } from '../fixtures/custom-resources.ts';
import { install, sharedPlane, type Installation } from '../fixtures/installation.ts';
import { mounting, recordOf, type Shape } from '../fixtures/manifests.ts';

// The driver does not run, so the tests write its status objects, as its createOrUpdateSecretProviderClassPodStatus does.

const STATUS = 'SecretProviderClassPodStatus';
const plane = await sharedPlane(t);
const values = { csi: { enabled: true }, reloader: { enabled: true } };
const swell = await install(t, plane, { values, start: false });
for (const kind of [STATUS, 'SecretProviderClass'])
  await installCrd(swell.api, apiVersionOf(kind), kind, { hasStatus: false });
await swell.start();
await swell.registerWebhook();
t.jobs = 5;

async function mount({ api }: App, { metadata }: Json, providerClass: string, version: string) {
  const { namespace, name: podName, uid } = metadata;
  const name = `${podName}-${namespace}-${providerClass}`;
  const object = {
    kind: STATUS,
    metadata: { namespace, name, ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: podName, uid }] },
    status: { podName, secretProviderClassName: providerClass, mounted: true, objects: [{ id: 'secret/db', version }] },
  };
  if ((await api.send('PATCH', pathTo(STATUS, namespace, name), object)).status === 404) await api.create(object);
}

async function deploy(own: Installation, shape: Shape = {}, given?: string) {
  const app = own.app();
  const providerClass = given ?? app.name;
  const csi = {
    driver: 'secrets-store.csi.k8s.io',
    readOnly: true,
    volumeAttributes: { secretProviderClass: providerClass },
  };
  const count = shape.pods ?? 1;
  await app.create({ ...mounting({ csi }), pods: count, ...shape });
  await app.until(
    'the class on record',
    (object) => recordOf(object)?.children[`secretproviderclass/${providerClass}`],
  );
  const pods = await app.running(count);
  for (const pod of pods) await mount(app, pod, providerClass, 'v1');
  const rotate = (pod: Json, version: string) => mount(app, pod, providerClass, version);
  return { app, pods, rotate };
}

t.test('one rotation is one rollout, however many pods follow it, and the next is another', async (t) => {
  const { app, pods, rotate } = await deploy(swell, { pods: 3 });
  await app.rollsOn(() => rotate(pods[0], 'v2'));
  await app.event('ConfigChanged', /secretproviderclass\/\S+ changed/);
  for (const pod of pods.slice(1)) await rotate(pod, 'v2');
  const next = await app.running(3);
  for (const pod of next) await rotate(pod, 'v2');
  await swell.caughtUp();
  t.equal(await app.rollouts(), 1);
  t.match(await swell.status(app), { phase: 'Current', children: [{ kind: 'SecretProviderClass', state: 'ok' }] });
  await app.rollsOn(() => rotate(next[1], 'v3'));
});

t.test('a pod that comes with newer versions, or goes, restarts nothing', async (t) => {
  const { app, pods, rotate } = await deploy(swell, {
    optIn: false,
    annotations: { 'secretproviderclass.reloader.stakater.com/auto': 'true' },
  });
  await app.patch({ spec: { replicas: 2 } });
  const added = (await app.running(2)).find(({ metadata }) => metadata.uid !== pods[0].metadata.uid);
  await rotate(added, 'v2');
  await swell.api.call(
    'DELETE',
    pathTo(STATUS, swell.namespace, `${added.metadata.name}-${swell.namespace}-${app.name}`),
  );
  await rotate(added, 'v2');
  await rotate(pods[0], 'v1');
  await swell.caughtUp();
  t.equal(await app.rollouts(), 0);
  await app.rollsOn(() => rotate(pods[0], 'v2'));
});

t.test('each reader rolls for its own pods, also if every pod has versions of its own', async (t) => {
  const first = await deploy(swell, { pods: 2 });
  const second = await deploy(swell, {}, first.app.name);
  await first.app.rollsOn(() => first.rotate(first.pods[0], 'lease-a'));
  for (const pod of await first.app.running(2)) await first.rotate(pod, pod.metadata.name);
  await first.rotate(first.pods[1], 'lease-b');
  await swell.caughtUp();
  t.equal(await second.app.rollouts(), 0);
  await second.app.rollsOn(() => second.rotate(second.pods[0], 'lease-c'));
  await swell.caughtUp();
  t.same([await first.app.rollouts(), await second.app.rollouts()], [1, 1]);
});

t.test('a rotation back to the versions on record is one too', async (t) => {
  const { app, pods, rotate } = await deploy(swell);
  await app.rollsOn(() => rotate(pods[0], 'v2'));
  await app.setImage('app:2');
  const pod = await until('the new image', async () =>
    (await app.running()).find(({ spec }) => spec.containers[0].image === 'app:2'),
  );
  await rotate(pod, 'v3');
  await app.rollsOn(() => rotate(pod, 'v2'));
  await swell.caughtUp();
  t.equal(await app.rollouts(), 3);
});

t.test('a canary goes first, though the fleet is rotated before it', async (t) => {
  const canary = await deploy(swell, { annotations: { 'swell/stage': '1', 'swell/paused': 'true' } });
  const fleet = await deploy(swell, { annotations: { 'swell/stage': '2' } }, canary.app.name);
  await fleet.rotate(fleet.pods[0], 'v2');
  await fleet.app.event('RolloutPending');
  t.equal(await fleet.app.rollouts(), 0);
  await fleet.app.rollsOn(async () => {
    await canary.app.rollsOn(() => canary.app.annotate({ 'swell/paused': 'false' }));
    await canary.rotate((await canary.app.running())[0], 'v2');
  });
  t.equal(await canary.app.rollouts(), 1);
});

t.test(
  'turning it on restarts nothing, a rotation while swell is down is not lost, and an ignored class is',
  async (t) => {
    const own = await install(t, plane, { values });
    const [earlier, missed, ignored] = await Promise.all([deploy(own), deploy(own), deploy(own)]);
    const annotations = { 'swell/ignore': 'true' };
    await own.api.create({
      kind: 'SecretProviderClass',
      metadata: { namespace: own.namespace, name: ignored.app.name, annotations },
    });
    await missed.app.outlastSlack();
    await own.restart(['--enable-csi-integration=false']);
    await earlier.app.until('no class on record', (object) => Object.keys(recordOf(object).children).length === 0);
    await earlier.rotate(earlier.pods[0], 'v2');
    await own.restart();
    await own.caughtUp();
    await missed.app.rollsOn(() =>
      own.restart([], () => Promise.all([missed, ignored].map(({ rotate, pods }) => rotate(pods[0], 'v2')))),
    );
    await own.caughtUp();
    t.same(await Promise.all([earlier, missed, ignored].map(({ app }) => app.rollouts())), [0, 1, 0]);
  },
);
