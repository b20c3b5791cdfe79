import t from 'tap';
import { until } from '../../scripts/control-plane/processes.ts';
import { install, NO_WEBHOOK, sharedPlane, type Installation } from '../fixtures/installation.ts';
import { PAUSED, RESUMED, waitingOf } from '../fixtures/manifests.ts';
import { startProxy } from '../fixtures/proxy.ts';

// Whatever keeps a change from going out shows in the phase, an Event, a metric, and on the workload.

const plane = await sharedPlane(t);
t.jobs = 3;

const waiting = (swell: Installation, cause: string) => swell.swell.metric(`swell_waiting_workloads{cause="${cause}"}`);

t.test('a hold, a block and a pause are written down once, outlast a leader, and are overwritten', async (t) => {
  const swell = await install(t, plane);
  const [held, blocked, paused] = [
    swell.app(),
    await swell.app().deploy(),
    await swell.app().deploy({ annotations: PAUSED }),
  ];
  const apps = [held, blocked, paused];
  // An edit in the second of the creation does not move the ConfigMap's time, and each leader would date it by itself.
  const created = Math.floor(Date.now() / 1000);
  await until('the next second', () => Date.now() / 1000 >= created + 1);
  await Promise.all([held.create(), blocked.configMap.delete(), paused.configMap.edit({ a: '2' })]);
  const written = await Promise.all(apps.map((app) => app.until('a wait', (object) => waitingOf(object).since)));
  t.match(written.map(waitingOf), [
    { for: 'child', reason: /missing configmap.*held/ },
    { for: 'child', reason: /missing configmap/ },
    { for: 'paused', reason: /paused by swell\/paused/ },
  ]);

  await swell.restart();
  await swell.caughtUp();
  t.same(await Promise.all(apps.map(async (app) => waitingOf(await app.get()))), written.map(waitingOf));
  t.equal(await waiting(swell, 'paused'), 1);

  await Promise.all([held.configMap.create(), blocked.configMap.create(), paused.annotate(RESUMED)]);
  for (const app of apps) await app.until('no wait', ({ metadata }) => metadata.annotations['swell/waiting'] === '{}');
});

for (const [cause, reason, method, path] of [
  ['write', 'WriteFailed', 'PATCH', /deployments\//],
  ['read', 'ReadFailed', 'GET', /configmaps\//],
] as const) {
  t.test(`a ${cause} that keeps failing is reported, and the change goes out when it works again`, async (t) => {
    const swell = await install(t, plane, { start: false, values: NO_WEBHOOK });
    const proxy = await startProxy(plane, swell.token);
    t.teardown(() => proxy.stop());
    await swell.start([`--kubeconfig=${proxy.kubeconfig}`]);
    const app = await swell.app().deploy();
    await app.event('RolloutComplete');

    proxy.rule = (verb, url) => (verb === method && path.test(url) ? 500 : 'pass');
    await app.configMap.edit({ a: '2' });
    await app.event(reason, /injected/);
    t.equal(await waiting(swell, cause), 1);
    t.equal(await swell.swell.metric('swell_workloads{phase="Pending"}'), 1);
    t.equal((await swell.status(app)).phase, 'Pending');

    await app.rollsOn(() => Promise.resolve((proxy.rule = () => 'pass')));
    await until('the wait to end', async () => (await waiting(swell, cause)) === 0);
  });
}
