// Takes a build through a rollout, a hold and a pause, and lists the names in all that it serves, prints and posts.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Api, type Json } from '../../scripts/control-plane/api.ts';
import type { Plane } from '../../scripts/control-plane/control-plane.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import { install, type Build, type Installation, type Owner } from '../fixtures/installation.ts';
import { childManifest, reviewOf, secretKey, workloadManifest } from '../fixtures/manifests.ts';

/** Such as `.items[].name: string`. A null says nothing of a field's type, and is left out. */
function fieldsOf(value: Json, path = ''): string[] {
  if (value === null) return [];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  return Object.entries(value).flatMap(([key, field]) => fieldsOf(field, `${path}.${key}`));
}

/** Each metric with its type, and each label that a series has, with its value. */
function metricsIn(text: string) {
  const types = [...text.matchAll(/^# TYPE (\w+) (\w+)/gm)].map(([, name, type]) => `${name}: ${type}`);
  const labels = [...text.matchAll(/^(\w+)\{(.*)\}/gm)]
    // Which requests fail differs from run to run, and a histogram's buckets are not names.
    .filter(([, name = '']) => name !== 'swell_api_errors_total' && !name.endsWith('_bucket'))
    .flatMap(([, name, pairs = '']) => pairs.split(',').map((pair) => `${name}{${pair}}`))
    // The namespace has a random name.
    .map((label) => label.replace(/(?<=workload_namespace)="[^"]*"/, ''));
  return [...types, ...labels];
}

async function routesOf({ plane, swell: { ports }, namespace }: Installation, webhookPaths: string[]) {
  const routes: string[] = [];
  for (const [server, path] of [
    ['probes', '/healthz'],
    ['probes', '/readyz'],
    ['metrics', '/metrics'],
  ] as const)
    routes.push(
      `GET ${path} on the port for ${server}: ${(await fetch(`http://127.0.0.1:${ports[server]}${path}`)).status}`,
    );
  const webhook = new Api({ server: `https://127.0.0.1:${ports.webhook}`, ca: plane.ca, token: '' });
  const review = reviewOf(workloadManifest('Deployment', namespace, 'other', { optIn: false }));
  for (const path of webhookPaths) routes.push(`POST ${path}: ${(await webhook.send('POST', path, review)).status}`);
  webhook.close();
  return routes;
}

export async function namesInUse(owner: Owner, plane: Plane, build: Build, webhookPaths: string[]) {
  const posts: Json[] = [];
  const receiver = createServer(
    (request, response) =>
      void json(request)
        .then((body) => posts.push(body))
        .finally(() => response.end()),
  );
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  owner.teardown(() => receiver.close().closeAllConnections());
  const notifyUrl = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const swell = await install(owner, plane, { build, args: [`--notify-url=${notifyUrl}`] });
  const { namespace } = swell;

  const [rolled, released, held, paused] = [swell.app(), swell.app(), swell.app(), swell.app()];
  await Promise.all([
    rolled.deploy({ annotations: { 'swell/stage': '1' } }),
    paused.deploy({ annotations: { 'swell/paused': 'true', 'swell/unknown': 'true' } }),
    released.create(),
    held.secret.create().then(() => held.create({ container: { env: [secretKey(held.secret.name, 'missing')] } })),
  ]);
  await Promise.all([released.event('SchedulingDisabled'), released.event('ChildMissing'), held.event('ChildMissing')]);
  await Promise.all([
    rolled.configMap.edit({ a: '2' }),
    paused.configMap.edit({ a: '2' }),
    released.configMap.create(),
  ]);
  await Promise.all([
    rolled.event('RolloutComplete'),
    paused.event('RolloutPending'),
    released.event('SchedulingEnabled'),
  ]);
  await until('both posts', async () => (await swell.swell.metric('swell_notifications_total')) >= 2);

  const printed = async (args: string[], ...manifests: Json[]) => {
    const input = manifests.map((manifest) => JSON.stringify(manifest)).join('\n---\n');
    return fieldsOf(JSON.parse(await succeed(swell.command([...args, '-n', namespace, '-o', 'json'], input))));
  };
  const edited = childManifest('ConfigMap', namespace, rolled.configMap.name, { a: '3', b: '1' });
  const routes = await routesOf(swell, webhookPaths);
  const metrics = await (await fetch(`http://127.0.0.1:${swell.swell.ports.metrics}/metrics`)).text();
  const events = await swell.api.list('Event', namespace, 'fieldSelector=source=swell');
  return {
    routes,
    metrics: metricsIn(metrics),
    'Events of a rollout, a hold and a pause': events.map(({ reason, type }) => `${reason}: ${type}`),
    'JSON of status': await printed(['status']),
    'JSON of plan': await printed(['plan', '-f', '-'], edited),
    'JSON of review': await printed(['review', '-f', '-'], edited, rolled.manifest(), released.manifest()),
    'JSON of a notification': posts.flatMap((post) => [...fieldsOf(post), `.event = ${post.event}`]),
    'JSON of the log line for an Event': fieldsOf(swell.swell.logs.find(({ reason }) => reason === 'ConfigChanged')),
  };
}
