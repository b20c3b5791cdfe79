import t from 'tap';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { startControlPlane } from '../../scripts/control-plane/control-plane.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import { Child } from '../fixtures/app.ts';
import { base64, configMapKey, fromConfigMap, fromSecret, isReady, workloadManifest } from '../fixtures/manifests.ts';
import { restartContainer } from '../fixtures/restart.ts';

// The other suites are only as good as the simulated node and the faults that they stand on.

const plane = await startControlPlane();
t.teardown(plane.stop);
const { api } = plane;
const namespace = 'default';
const child = (name: string, kind = 'ConfigMap') => new Child(api, kind, namespace, name);
const app = (pod: Json) => pod.status.containerStatuses?.[0];

async function createPod(name: string, container: Json, spec: Json = {}) {
  const containers = [{ name: 'app', image: 'app:1', ...container }];
  await api.create({ kind: 'Pod', metadata: { namespace, name }, spec: { containers, ...spec } });
  return (check: (pod: Json) => unknown) =>
    until(`${name}: ${String(check)}`, async () => {
      const pod = await api.call('GET', pathTo('Pod', namespace, name));
      return app(pod) && check(pod) && pod;
    });
}
const waitsWith = (reason: string) => (pod: Json) => app(pod).state.waiting?.reason === reason;

t.test('a container waits for its environment, which binaryData is no part of', async () => {
  await child('env').create({});
  await child('env').patch({ binaryData: { a: base64('1') } });
  const once = await createPod('env', { env: [configMapKey('env', 'a')] });
  await once(waitsWith('CreateContainerConfigError'));
  await child('env').patch({ binaryData: null, data: { a: '1' } });
  await once(isReady);
});

t.test('a pod waits for the volumes that are mounted, and sees only the key of a subPath', async () => {
  const volumes = ['mounted', 'unmounted'].map((name) => ({ name, configMap: { name } }));
  const volumeMounts = [{ name: 'mounted', mountPath: '/a', subPath: 'a' }];
  const once = await createPod('volumes', { volumeMounts }, { volumes });
  await once(waitsWith('ContainerCreating'));
  await child('mounted').create({ a: '1', b: 'broken' });
  await once(isReady);
});

t.test('a restart reads the live content, and leaves init containers alone', async (t) => {
  await child('restart').create();
  const initContainers = [
    { name: 'init', image: 'init' },
    { name: 'sidecar', image: 'sidecar', restartPolicy: 'Always' },
  ];
  const once = await createPod('restart', { envFrom: [fromConfigMap('restart')] }, { initContainers });
  const before = await once(isReady);
  const time = /:\d\dZ$/;
  t.match(before.status, {
    startTime: time,
    initContainerStatuses: [
      { state: { terminated: { startedAt: time } } },
      { state: { running: { startedAt: time } } },
    ],
  });
  await child('restart').edit({ a: 'broken' });
  const after = await restartContainer(api, before);
  t.match(app(after), { restartCount: 1, ready: false, lastState: { terminated: app(before).state.running } });
  t.same(after.status.initContainerStatuses, before.status.initContainerStatuses);
});

t.test('a container crashes until its content is fixed', async (t) => {
  await child('crash', 'Secret').create({ a: 'crash' });
  const once = await createPod('crash', { envFrom: [fromSecret('crash')] });
  const down = await once((pod) => app(pod).restartCount > 0 && waitsWith('CrashLoopBackOff')(pod));
  t.equal(app(down).lastState.terminated.exitCode, 1);
  t.notOk(isReady(down));
  await child('crash', 'Secret').edit({ a: '1' });
  await once((pod) => isReady(pod) && Date.now() - Date.parse(app(pod).state.running.startedAt) > 3000);
});

t.test('an image that cannot be pulled waits', async () => {
  const once = await createPod('image', { image: 'unpullable' });
  await once(waitsWith('ImagePullBackOff'));
});

t.test('a restore takes content and revisions back, and pods start after it', async (t) => {
  await child('restored').create({ a: 'old' });
  const snapshot = await plane.snapshotEtcd();
  for (let n = 0; n < 100; n++) await child('restored').edit({ a: `${n}` });
  await (
    await createPod('erased', {})
  )(isReady);
  await plane.restoreEtcd(snapshot);
  const { data, metadata } = await api.call('GET', child('restored').path);
  t.same(data, { a: 'old' });
  t.ok(Number(metadata.resourceVersion) <= snapshot.revision);
  await api.create(workloadManifest('Deployment', namespace, 'after', { pods: 1 }));
  await until('a pod', async () => (await api.list('Pod', namespace, 'labelSelector=app=after')).some(isReady));
});
