import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import t, { type Test } from 'tap';
import type { Json } from '../../scripts/control-plane/api.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import { notificationBody } from '../../src/controller/notifier.ts';
import { install, PINNING, sharedPlane } from '../fixtures/installation.ts';
import { envFrom, fromConfigMap, PINNED } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 3;

async function receiver(t: Test, answer: (response: ServerResponse, body: Json) => void) {
  const server = createServer((request, response) => void json(request).then((body) => answer(response, body)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook-secret`;
}

t.test('each start, failure, halt and completion is posted once, and a refused post is tried again', async (t) => {
  const posts: Json[] = [];
  let refusals = 1;
  const url = await receiver(t, (response, body) => {
    if (refusals-- > 0) response.statusCode = 503;
    else posts.push(body);
    response.end();
  });
  const swell = await install(t, plane, { args: [`--notify-url=${url}`] });
  const canary = await swell.app().deploy({ pods: 1, annotations: { 'swell/stage': '1' } });
  const later = await swell
    .app()
    .deploy({ ...envFrom(fromConfigMap(canary.configMap.name)), annotations: { 'swell/stage': '2' } });
  await canary.running();
  await canary.patch({ spec: { progressDeadlineSeconds: 2 } });
  await canary.configMap.edit({ a: 'broken' });
  await until('three posts', () => posts.length === 3);
  await swell.restart();
  await swell.caughtUp();
  await canary.patch({ spec: { progressDeadlineSeconds: 600 } });
  await canary.configMap.edit({ a: 'fixed' });
  const steps = (app) => posts.filter(({ name }) => name === app.name).map(({ event }) => event);
  await until('the last post', () => steps(later).includes('completed'));

  t.same(steps(canary), ['started', 'failed', 'started', 'completed']);
  t.same(steps(later), ['halted', 'started', 'completed']);
  t.match(posts[0], {
    kind: 'Deployment',
    namespace: swell.namespace,
    children: [canary.configMap.label],
    text: `${canary.label} in ${swell.namespace} started`,
  });
});

t.test('a rollback is posted with its ConfigMap, keys and failure', async (t) => {
  const posts: Json[] = [];
  const url = await receiver(t, (response, body) => response.end(String(posts.push(body))));
  const swell = await install(t, plane, { values: PINNING, args: [`--notify-url=${url}`] });
  const app = await swell.app().deploy({ pods: 1, annotations: PINNED });
  await app.until('an available pod', ({ status }) => status.availableReplicas);
  await app.configMap.edit({ a: 'fatal' });
  await app.event('RolloutComplete');
  await swell.swell.stop();
  t.same(
    posts.map(({ event }) => event),
    ['started', 'failed', 'rolled-back'],
  );
  t.match(posts[2], {
    children: [app.configMap.label],
    text: /\(key a\) was rejected, because container app .* exit code 1/,
  });
});

t.test('a receiver that never answers delays nothing, and its URL is never logged', async (t) => {
  const unanswered: ServerResponse[] = [];
  const url = await receiver(t, (response) => unanswered.push(response));
  const swell = await install(t, plane, { start: false });
  await swell.start([], { env: { SWELL_NOTIFY_URL: url } });
  const app = await swell.app().deploy();
  for (const a of ['2', '3', '4']) await app.rollsOn(() => app.configMap.edit({ a }));
  await until('a post', () => unanswered.length);
  // swell logs nothing about a post until it gives up on it, which a 400 makes it do at once.
  await until('it to give up', () => {
    for (const response of unanswered.splice(0)) response.writeHead(400).end();
    return swell.output().includes('dropping a notification');
  });
  t.notMatch(swell.output(), 'hook-secret');
});

t.test('Google Chat gets the text alone, and no text can mention anyone', (t) => {
  const notice = {
    reason: 'RolloutFailed',
    message: '<!channel>',
    milestone: { step: 'failed', children: [] },
  } as never;
  const body = notificationBody(
    new URL('https://chat.googleapis.com/v1/x'),
    { kind: 'Deployment', namespace: 'a', name: 'b' },
    notice,
    new Date(0),
  );
  t.same(body, { text: 'swell: rollout of deployment/b in a failed. &lt;!channel&gt;' });
  t.end();
});
