import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { parseManifests } from '../../scripts/control-plane/chart.ts';
import { execute } from '../../scripts/control-plane/processes.ts';
import { SWELL } from '../../scripts/control-plane/swell-process.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import {
  childManifest,
  isHeld,
  recordOf,
  reviewOf,
  stampOf,
  workloadKinds,
  workloadManifest,
} from '../fixtures/manifests.ts';
import { waveChildren, waveShapes } from '../migration/wave-cases.ts';

const swell = await install(t, await sharedPlane(t), { values: { saltSecrets: false } });
t.jobs = 2;

/** With no kubeconfig at all. */
const offline = (args: string[], input: string) =>
  execute(process.execPath, [SWELL, 'review', '-f', '-', ...args], { input });
const asList = (items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

t.test('it gives the stamps and records that the API server and the webhook give', async (t) => {
  const children = waveChildren(swell.namespace, swell.otherNamespace);
  const workloads = Object.entries(waveShapes(swell.otherNamespace)).map(([name, shape], n) =>
    workloadManifest(workloadKinds[n % 3]!, swell.namespace, name, shape),
  );
  const { stdout, stderr, status } = await offline(['-o', 'yaml'], asList([...workloads, ...children]));
  const reviewed = parseManifests(stdout);
  t.same(
    [status, reviewed.slice(workloads.length)],
    [0, JSON.parse(JSON.stringify(children))],
    'the rest passes through',
  );
  t.match(stderr, /^Warning: deployment\/none: .* nothing to follow.*\n$/, 'and nothing else is a warning');
  for (const child of children) await swell.api.create(child);
  for (const [n, workload] of workloads.entries()) {
    const stored = await swell.api.create(workload);
    t.same([stampOf(reviewed[n]), recordOf(reviewed[n])], [stampOf(stored), recordOf(stored)], workload.metadata.name);
  }
});

t.test('it reads YAML as kubectl does', async (t) => {
  const odd = `\uFEFF# a comment\r
---\r
---
apiVersion: v1
kind: ConfigMap
metadata: { name: odd }
data:
  before: mine
  <<: &defaults { before: merged, after: merged, other: &text "anchored" }
  after: mine
  again: *text
  date: 2026-01-02
  time: 1:30
  dot: .
  yes: a key that is a boolean
  010: a key that is octal
  twice: first
  twice: second
  empty:
  __proto__: legal
  block: |\r
    line one\r
    line two\r
---
apiVersion: v1
kind: Secret
metadata: { name: odd }
data: { kept: "YQ==\\n", overridden: YQ== }
stringData: { overridden: b }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: odd
  annotations: { wave.pusher.com/update-on-config-change: "true" }
spec:
  replicas: 0
  selector: { matchLabels: &labels { app: odd } }
  template:
    metadata: { labels: *labels }
    spec:
      containers: [{ name: app, image: app, envFrom: [{ secretRef: { name: odd } }, { secretRef: { name: none, optional: yes } }] }]
      volumes: [{ name: v, configMap: { name: odd, defaultMode: 0644 } }]
`;
  const reviewed = parseManifests((await offline(['-n', swell.namespace, '-o', 'yaml'], odd)).stdout).at(-1);
  t.equal((await swell.kubectl(['create', '--validate=false', '-f', '-'], odd)).status, 0);
  const stored = await swell.app('Deployment', 'odd').get();
  t.same(recordOf(reviewed), recordOf(stored));
  t.same(reviewed.spec.template.spec.volumes, stored.spec.template.spec.volumes);
});

t.test('for an AdmissionReview, -o json is what the webhook answers', async (t) => {
  const app = swell.app();
  const review = JSON.stringify(reviewOf(app.manifest({ annotations: { 'swell/typo': '' } })));
  for (const prepare of [() => Promise.resolve(), () => app.configMap.create()]) {
    await prepare();
    const asked = request({
      host: '127.0.0.1',
      port: swell.webhookPort,
      path: '/mutate-apps-v1-deployment',
      method: 'POST',
      ca: swell.plane.ca,
      agent: false,
      headers: { 'content-type': 'application/json' },
    });
    const [response] = await once(asked.end(review), 'response');
    t.equal(
      (await swell.command(['review', '--live', '-o', 'json', '-f', '-'], review)).stdout,
      `${await text(response)}\n`,
    );
  }
});

t.test('a missing child shows as a hold, fails --strict, and is found with --live', async (t) => {
  const app = swell.app();
  await app.secret.create({ a: 'TOP-SECRET' });
  const input = asList([
    app.manifest(app.readingBoth()),
    childManifest('ConfigMap', swell.namespace, app.configMap.name, { a: '1' }),
  ]);
  t.match(await offline([], input), {
    status: 0,
    stdout: new RegExp(`: held\n├─ ${app.configMap.label} +ok.*\n└─ ${app.secret.label} +missing`),
    stderr: `Warning: ${app.label}: Missing`,
  });
  const strict = await offline(['--strict', '-o', 'yaml'], input);
  t.same([strict.status, isHeld(parseManifests(strict.stdout)[0])], [1, true]);
  const live = await swell.command(['review', '--live', '--strict', '-ojson', '-f', '-'], input);
  t.match(
    [live.status, JSON.parse(live.stdout)],
    [0, { items: [{ name: app.name, result: 'stamped', stamp: /^[0-9a-f]{64}$/ }] }],
  );
});

t.test('what asks for restarts and would get none is a warning', async (t) => {
  const reloader = { optIn: false, annotations: { 'reloader.stakater.com/auto': 'true' } };
  const input = asList([
    workloadManifest('Rollout', 'a', 'b'),
    workloadManifest('Job', 'a', 'c'),
    workloadManifest('Deployment', 'a', 'd', reloader),
  ]);
  t.match(await offline(['--strict'], input), {
    status: 1,
    stderr: /--argo-rollouts\n.*Jobs and CronJobs are left alone.*\n.*--reloader\n$/,
  });
});
