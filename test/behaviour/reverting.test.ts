import { hash } from 'node:crypto';
import t from 'tap';
import { type Json } from '../../scripts/control-plane/api.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { base64, OPT_IN, PAUSED, recordOf, RESUMED, STAMP, stampOf, waitingOf } from '../fixtures/manifests.ts';
import { restartContainer } from '../fixtures/restart.ts';

// The same content is the same template, and a pod that started on other content is replaced.

const swell = await install(t, await sharedPlane(t));
t.jobs = 8;

async function recreateOrphaning(
  { api, path }: App,
  { apiVersion, kind, metadata: { name, namespace, annotations }, spec }: Json,
) {
  await api.call('DELETE', path, { propagationPolicy: 'Orphan' });
  await until('it to go', async () => (await api.send('GET', path)).status === 404);
  await api.create({ apiVersion, kind, metadata: { name, namespace, annotations }, spec });
}

t.test('if a container restarts during a pause and the edit is reverted, it rolls once', async (t) => {
  const app = await swell.app().deploy({ pods: 1, annotations: PAUSED });
  await app.outlastSlack();
  await app.configMap.edit({ a: '2' });
  await app.event('RolloutPending');
  await restartContainer(swell.api, (await app.running())[0]);
  await app.configMap.edit({ a: '1' });
  await app.event('RolloutPending', /since been reverted/);
  t.match(await swell.status(app), { phase: 'Pending', reason: /paused/ });
  await app.rollsOn(() => app.annotate(RESUMED));
  await app.event('RolloutComplete');
  await app.until('nothing to wait for', (object) => !waitingOf(object).drift);
  t.equal(await app.rollouts(), 1);
});

t.test('an undo from a version with a new Secret and a bad image keeps the healthy pods', async (t) => {
  const app = await swell.app().deploy({ pods: 1 });
  const [pods, { spec }] = [await app.podUids(), await app.get()];
  const { container } = app.readingBoth();
  await app.replace({ pods: 1, container: { ...container, image: 'unpullable' } });
  await until('the second version', async () => (await app.pods()).length === 2);
  await succeed(swell.kubectl(['rollout', 'undo', app.label]));
  await swell.caughtUp();
  t.same((await app.get()).spec.template, spec.template);
  t.same(await app.podUids(), pods);
});

t.test('the exact copy of an orphaning StatefulSet keeps a stamp that swell did not make', async (t) => {
  const own = await install(t, swell.plane, { start: false });
  const app = own.app('StatefulSet');
  await app.configMap.create({ a: '1' });
  const values = JSON.stringify({ configMaps: { [app.configMap.name]: { a: base64('1') } }, secrets: {} });
  const stamp = hash('sha256', values);
  await app.create({ pods: 1, templateAnnotations: { [STAMP]: stamp } });
  const pods = await app.podUids();
  await own.start();
  await own.registerWebhook();
  await recreateOrphaning(app, await app.until('a record', recordOf));
  await own.caughtUp();
  t.same([stampOf(await app.get()), await app.podUids()], [stamp, pods]);
});

t.test('opting in a workload that reads nothing restarts nothing, and warns', async (t) => {
  const app = swell.app();
  await app.create({ optIn: false, container: {} });
  t.match((await app.annotate({ [OPT_IN]: 'true' })).warnings, [/nothing to follow/]);
  await app.event('NothingToFollow');
  t.equal(await app.rollouts(), 0);
});

t.test('the copy of an orphaning StatefulSet still replaces a pod that started on reverted content', async (t) => {
  const app = await (await swell.app('StatefulSet').deploy({ pods: 1, annotations: PAUSED })).outlastSlack();
  await app.configMap.edit({ a: '2' });
  await app.event('RolloutPending');
  await restartContainer(swell.api, (await app.running())[0]);
  await app.configMap.edit({ a: '1' });
  await recreateOrphaning(app, await app.until('a closed drift', (object) => waitingOf(object).drift.until));
  await app.until('its pod', ({ status }) => status.replicas);
  await app.rollsOn(() => app.annotate(RESUMED));
  t.equal(await app.rollouts(), 1);
});
