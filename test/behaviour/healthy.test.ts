import t from 'tap';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { configMapKey, envFrom, fromConfigMap, PAUSED, rolloutOf, waitingOf } from '../fixtures/manifests.ts';
import { restartContainer } from '../fixtures/restart.ts';

// On the simulated node, a container that reads the value `crash` is Ready, exits after a second, and is restarted.

const swell = await install(t, await sharedPlane(t), { values: { bake: '4s' } });
t.jobs = 8;

const scale = (app: App, replicas: number) => app.patch({ spec: { replicas } });

t.test('a canary that crashes after it was Ready fails fast, and halts the fleet until a fix has baked', async (t) => {
  const { canary, fleet, config } = await swell.stages();
  await config.edit({ a: 'crash' });
  t.match(
    (await canary.event('RolloutFailed')).message,
    /container app of pod .* has restarted \d times, with exit code 1/,
  );
  await fleet.event('RolloutHalted');
  t.equal(await fleet.rollouts(), 0);

  await fleet.rollsOn(() => config.edit({ a: 'fixed' }));
  const { since } = (await canary.history()).map(rolloutOf).findLast(({ bake }) => bake).bake;
  t.ok(Date.parse(rolloutOf(await fleet.get()).started) >= Date.parse(since) + 4000, 'the fleet waited for the bake');
  await fleet.event('RolloutComplete');
  t.same(
    (await fleet.history()).filter((object) => rolloutOf(object).bake),
    [],
    'the last stage need not bake',
  );
});

t.test('baking shows in the reason, starts again with a restart, and holds no place', async (t) => {
  const own = await install(t, swell.plane, { values: { bake: '1h', maxInFlight: 1 } });
  const [{ canary, fleet, config }, other] = await Promise.all([own.stages(), own.app().deploy()]);
  await config.edit({ a: '2' });
  const { since } = rolloutOf(await canary.until('a bake', (object) => rolloutOf(object).bake)).bake;
  await until('the reason', async () => /^baking: .* for 1h/.test((await own.status(canary)).reason));
  await other.rollsOn(() => other.configMap.edit({ a: '2' }));
  await restartContainer(own.api, (await canary.running())[0]);
  await canary.until('a new bake', (object) => rolloutOf(object).bake.since > since);
  t.equal(await fleet.rollouts(), 0);
  await fleet.rollsOn(() => canary.annotate({ 'swell/bake': '0s' }));
});

t.test('a StatefulSet canary counts once its pods are available, not once they are Ready', async (t) => {
  const canaryShape = { annotations: { 'swell/bake': '0s' }, spec: { podManagementPolicy: 'Parallel' } };
  const { canary, fleet, config } = await swell.stages({ canaryKind: 'StatefulSet', canary: canaryShape });
  await canary.patch({ spec: { minReadySeconds: 3600 } });
  await canary.rollsOn(() => config.edit({ a: '2' }));
  await canary.until('a Ready pod', ({ status }) => status.updatedReplicas && status.readyReplicas);
  await swell.caughtUp();
  t.equal(await fleet.rollouts(), 0);
  await fleet.rollsOn(() => canary.patch({ spec: { minReadySeconds: 0 } }));
});

t.test('a stage with no pods passes nothing, and bakes once it has one', async (t) => {
  const { canary, fleet, config } = await swell.stages({ canary: { pods: 0 } });
  await config.edit({ a: '2' });
  await fleet.event('StageEmpty', /has no pods/);
  t.match(await swell.status(fleet), { phase: 'Pending', reason: /has no pods/ });
  await fleet.rollsOn(() => scale(canary, 1));
  t.equal(rolloutOf(await canary.get()).baked, true);
});

t.test('a stage that does not read the key that changed is skipped', async (t) => {
  const [canary, fleet] = [swell.app(), swell.app()];
  const { name } = canary.configMap;
  await canary.deploy({ annotations: { 'swell/stage': '1' }, container: { env: [configMapKey(name, 'a')] } });
  await fleet.deploy({ annotations: { 'swell/stage': '2' }, ...envFrom(fromConfigMap(name)) });
  await swell.caughtUp();
  await fleet.rollsOn(() => canary.configMap.edit({ b: '2' }));
  await canary.configMap.edit({ a: '2' });
  await fleet.event('StageEmpty');
  t.same([await canary.rollouts(), await fleet.rollouts()], [1, 1]);
});

t.test('a halt outlasts the canary and the leader, and ends by approval, for that content alone', async (t) => {
  const own = await install(t, swell.plane, { values: { bake: '4s' } });
  const { canary, fleet, config } = await own.stages();
  await config.edit({ a: 'crash' });
  await fleet.until('a halt', (object) => waitingOf(object).halted);
  await scale(canary, 0);
  await until('no pods', async () => (await canary.pods()).length === 0);
  await own.caughtUp();
  t.equal((await own.status(canary)).phase, 'Failed');
  await own.restart([], () => own.api.call('DELETE', canary.path));
  await own.caughtUp();
  t.match(await own.status(fleet), { phase: 'Pending', reason: /halted, because deployment/ });
  t.equal(await fleet.rollouts(), 0);

  await fleet.annotate(PAUSED);
  await fleet.rollsOn(() => succeed(own.run('approve', fleet.label)));
  await config.edit({ a: 'later' });
  await fleet.event('RolloutPending', /paused/);
  t.equal(await fleet.rollouts(), 1);
});

t.test('a halt ends when the failed stage recovers and bakes', async (t) => {
  const { canary, fleet, config } = await swell.stages({ canary: { spec: { progressDeadlineSeconds: 2 } } });
  await canary.setImage('unpullable');
  await config.edit({ a: '2' });
  await fleet.until('a halt', (object) => waitingOf(object).halted);
  await canary.patch({ spec: { progressDeadlineSeconds: 600 } });
  await fleet.rollsOn(() => canary.setImage('app:2'));
  t.notOk(waitingOf(await fleet.get()).halted);
});

t.test('a canary that fails while another change of its own waits still halts the fleet', async (t) => {
  const { canary, fleet, config, secret } = await swell.stages();
  await canary.rollsOn(() => config.edit({ a: 'fatal' }));
  await canary.annotate(PAUSED);
  await secret.edit({ a: '2' });
  await fleet.until('a halt', (object) => waitingOf(object).halted?.[config.label]);
  t.match(await swell.status(canary), { phase: 'Pending', reason: /paused.*its last rollout has failed/ });
});
