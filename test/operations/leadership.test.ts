import t, { type Test } from 'tap';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { freePort, until } from '../../scripts/control-plane/processes.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { stampOf } from '../fixtures/manifests.ts';
import { startProxy } from '../fixtures/proxy.ts';

const plane = await sharedPlane(t);
t.jobs = 3;

/** A leader behind a proxy, and a standby that serves the webhook. */
async function pair(t: Test) {
  const installation = await install(t, plane, { values: { replicas: 2 }, start: false });
  const proxy = await startProxy(plane, installation.token);
  t.teardown(() => proxy.stop());
  const leader = await installation.start([`--kubeconfig=${proxy.kubeconfig}`, `--webhook-port=${await freePort()}`]);
  await until('a leader', () => leader.metric('swell_leader'));
  const standby = await installation.start();
  await installation.registerWebhook();
  const app = installation.app();
  await app.deploy(app.readingBoth());
  const lease = async () => (await installation.api.call('GET', pathTo('Lease', installation.namespace, 'swell'))).spec;
  return { installation, proxy, leader, standby, app, lease };
}

t.test('a standby serves the webhook and writes nothing; on SIGTERM the leader hands over and exits 0', async (t) => {
  const { leader, standby, app, proxy, lease } = await pair(t);
  t.ok(stampOf((await app.history())[0]));
  await app.rollsOn(() => app.secret.edit({ a: '2' }));
  t.same([await standby.metric('swell_writes_total'), await standby.metric('swell_leader')], [0, 0]);

  const holder = (await lease()).holderIdentity;
  t.equal(await leader.stop(), 0);
  t.not((await lease()).holderIdentity, holder, 'the Lease was released, not left to expire');
  t.match(proxy.requests.at(-1), { method: 'PUT', url: /leases/ });
  await app.rollsOn(() => app.secret.edit({ a: '3' }));
  t.equal((await lease()).leaseTransitions, 1);
});

t.test('an edit made just as the leader is killed is one rollout', async (t) => {
  const { installation, leader, app } = await pair(t);
  await app.rollsOn(() => Promise.all([leader.stop('SIGKILL'), app.secret.edit({ a: '2' })]));
  await installation.caughtUp();
  t.equal(await app.rollouts(), 1);
});

t.test('a leader that cannot renew stops writing, though it could still reach the workloads', async (t) => {
  const { installation, proxy, leader, standby, app } = await pair(t);
  proxy.rule = (_method, url) => (url.includes('/leases') ? 500 : 'pass');
  await until('the standby to take over', () => standby.metric('swell_leader'));
  t.equal(await leader.metric('swell_leader'), 0, 'it has stepped down by then');

  // The edit is made with no other leader, whose write could get there first and leave this one nothing to do.
  await standby.stop();
  proxy.requests.length = 0;
  await app.rollsOn(() => app.secret.edit({ a: '2' }).then(() => installation.start()));
  await installation.caughtUp();
  t.same(
    proxy.requests.filter(({ method }) => method !== 'GET'),
    [],
  );
  t.ok(await leader.isReady(), 'it goes on serving the webhook');
});
