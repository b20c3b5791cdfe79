import t from 'tap';
import type { Json } from '../../scripts/control-plane/api.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import { Client } from '../../src/kube/client.ts';
import { Connection } from '../../src/kube/connection.ts';
import { listAll } from '../../src/kube/list.ts';
import { resources } from '../../src/kube/resources.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { envFrom, fromConfigMap, fromSecret, stampOf } from '../fixtures/manifests.ts';
import { startProxy } from '../fixtures/proxy.ts';

// Whatever one namespace does, another's change goes out. The costs in memory and CPU are in the benchmark.

const plane = await sharedPlane(t);
t.jobs = 5;

t.test(
  'rollouts that never end give their places up at the deadline, and status says what the wait is for',
  async (t) => {
    const swell = await install(t, plane, { values: { maxInFlight: 2, rolloutDeadline: '1h' } });
    const hogs = await Promise.all(
      [1, 2, 3].map(() => swell.app().deploy({ pods: 1, spec: { progressDeadlineSeconds: 2 ** 31 - 1 } })),
    );
    const neighbour = await swell.neighbour().deploy();
    await Promise.all(hogs.map((app) => app.configMap.edit({ a: 'broken' })));
    await until('a full cap', async () => (await swell.swell.metric('swell_rollouts_in_flight')) === 2);
    await neighbour.configMap.edit({ a: '2' });
    const status = () => succeed(swell.command(['status', neighbour.label, '-n', neighbour.namespace]));
    await until('the reason', async () => (await status()).includes('waiting for its turn under --max-in-flight'));
    await neighbour.rollsOn(() => swell.restart(['--rollout-deadline=5s']));
    t.same(await Promise.all(hogs.map((app) => app.events('RolloutFailed'))), [[], [], []]);
  },
);

t.test('namespaces take turns: a freed place goes to the one that has had none', async (t) => {
  const swell = await install(t, plane, { values: { maxInFlight: 1 } });
  const [first, ...rest] = await Promise.all([1, 2, 3].map(() => swell.app().deploy({ pods: 1 })));
  const neighbour = await swell.neighbour().deploy();
  await first!.rollsOn(() => first!.configMap.edit({ a: 'broken' }));
  await Promise.all(rest.map((app) => app.configMap.edit({ a: 'broken' })));
  await swell.caughtUp();
  await neighbour.configMap.edit({ a: '2' });
  await swell.caughtUp({ namespace: swell.otherNamespace });
  await neighbour.rollsOn(() => first!.configMap.edit({ a: 'fixed' }));
  t.equal(await neighbour.rollouts(), 1);
});

t.test('writes and Events that hang in one namespace hold neither the places nor all the workers', async (t) => {
  const swell = await install(t, plane, { start: false, values: { maxInFlight: 20 } });
  const proxy = await startProxy(plane, swell.token);
  t.teardown(() => proxy.stop());
  await swell.start([`--kubeconfig=${proxy.kubeconfig}`]);
  await swell.registerWebhook();
  const [neighbour, shared] = [await swell.neighbour().deploy(), swell.child('ConfigMap')];
  await shared.create();
  // StatefulSets, since as many Deployments and their ReplicaSets would keep the controller manager from other suites.
  await Promise.all(
    Array.from({ length: 130 }, () => swell.app('StatefulSet').create(envFrom(fromConfigMap(shared.name)))),
  );
  proxy.rule = (method, url) => (method !== 'GET' && url.includes(`/${swell.namespace}/`) ? 'hang' : 'pass');
  await shared.edit({ a: '2' });
  await until('every worker to hang', () => proxy.requests.filter(({ fault }) => fault === 'hang').length >= 16);
  await neighbour.configMap.edit({ a: '2' });
  await neighbour.event('RolloutComplete');
  t.equal(await neighbour.rollouts(), 1);
});

t.test('what nobody reads is never downloaded, at admission or at a start', async (t) => {
  const swell = await install(t, plane, { start: false });
  const proxy = await startProxy(plane, swell.token);
  t.teardown(() => proxy.stop());
  const secrets = (prefix: string, count: number, a: string) =>
    Promise.all(
      Array.from({ length: count }, (_, n) => swell.child('Secret', swell.namespace, `${prefix}${n}`).create({ a })),
    );
  const reading = (count: number) => envFrom(...Array.from({ length: count }, (_, n) => fromSecret(`small${n}`)));
  await Promise.all([secrets('small', 40, '1'), secrets('unread', 6, 'x'.repeat(900_000))]);
  await swell.start([`--kubeconfig=${proxy.kubeconfig}`]);
  await swell.registerWebhook();
  for (const count of [6, 40]) t.ok(stampOf((await swell.app().create(reading(count))).body));
  await swell.restart([`--kubeconfig=${proxy.kubeconfig}`]);
  await swell.caughtUp();
  t.ok(proxy.bytes < 900_000, `${proxy.bytes} bytes`);
  t.ok(
    proxy.requests.some(({ url }) => url.includes('unread0')),
    'a list left them out by name',
  );
});

t.test('a page of large objects after small ones is cut off, and read in parts', async (t) => {
  const swell = await install(t, plane, { start: false });
  const names = Array.from({ length: 40 }, (_, n) => `c${String(n).padStart(2, '0')}`);
  await Promise.all(
    names.map((name, n) =>
      swell.child('ConfigMap', swell.namespace, name).create({ a: n < 25 ? '' : 'x'.repeat(900_000) }),
    ),
  );
  const client = new Client(new Connection({ path: plane.kubeconfig }), { userAgent: 'test' });
  t.teardown(() => client.connection.close());
  const [sizes, measured] = [[] as number[], client.measuredRequest.bind(client)];
  client.measuredRequest = async (...call) => {
    const page = await measured(...call);
    sizes.push(page.size);
    return page;
  };
  const listed = await listAll<Json>(client, { resource: resources.ConfigMap, namespace: swell.namespace });
  t.same(
    listed.map(({ metadata }) => metadata.name),
    names,
  );
  t.ok(Math.max(...sizes) <= 4 * 2 ** 20);
});

t.test("naming swell's field manager does not get a new template past the webhook", async (t) => {
  const swell = await install(t, plane);
  const app = swell.app();
  await app.configMap.create();
  t.ok(stampOf((await app.create({}, '?fieldManager=swell')).body));
});
