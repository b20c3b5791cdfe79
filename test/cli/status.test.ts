import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { tokenFor } from '../../scripts/control-plane/chart.ts';
import { writeKubeconfig } from '../../scripts/control-plane/control-plane.ts';
import { install, sharedPlane, type Installation } from '../fixtures/installation.ts';
import { envFrom, fromConfigMap } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 3;

const status = (swell: Installation, ...args: string[]) => swell.command(['-n', swell.namespace, 'status', ...args]);
const itemsOf = async (swell: Installation, ...args: string[]) =>
  JSON.parse((await status(swell, '-o', 'json', ...args)).stdout).items;

t.test('it gives each phase and its reason, with no swell running', async (t) => {
  const swell = await install(t, plane);
  const [blocked, current, held, later, pending, plain] = [
    'blocked',
    'current',
    'held',
    'later',
    'pending',
    'plain',
  ].map((name) => swell.app('Deployment', name));
  await Promise.all([
    blocked!.deploy(),
    current!.deploy(),
    held!.create(),
    pending!.deploy(pending!.readingBoth({ annotations: { 'swell/paused': 'true', 'swell/stage': '1' } })),
  ]);
  const sharing = envFrom(fromConfigMap(pending!.configMap.name));
  await Promise.all([
    later!.create({ ...sharing, annotations: { 'swell/stage': '2' } }),
    plain!.create({ ...sharing, optIn: false }),
  ]);
  await current!.patch({ metadata: { labels: { team: 'a' } } });
  await swell.swell.stop();
  await Promise.all([blocked!.configMap.delete(), pending!.configMap.edit({ a: '2' })]);

  t.equal((await status(swell, '-l', 'team=a', '--wait')).status, 0);
  t.match(await itemsOf(swell), [
    {
      kind: 'Deployment',
      namespace: swell.namespace,
      name: 'blocked',
      phase: 'Blocked',
      reason: 'missing configmap/blocked-config',
      children: [{ name: 'blocked-config', state: 'missing' }],
    },
    { name: 'current', phase: 'Current' },
    { name: 'held', phase: 'Held' },
    { name: 'later', phase: 'Pending', reason: 'waiting for deployment/pending (stage 1)' },
    { name: 'pending', phase: 'Pending', reason: 'paused by swell/paused' },
  ]);
  t.match((await status(swell)).stdout, /^WORKLOAD +PHASE +REASON\n(deployment\/\w+ +\w+ +.*\n){5}$/);
  t.match(
    (await status(swell, 'deploy/pending')).stdout,
    /Pending.*\n├─ configmap\/pending-config +changed.*\n└─ secret\/pending-secret +ok/,
  );
  t.match(
    (await status(swell, 'CM', 'pending-config')).stdout,
    /^configmap\/pending-config\n.*later.*\n.*pending.*\n└─ deployment\/plain +- +it has not opted in\n$/,
  );
  t.equal(
    (await status(swell, 'deploy/held', '-o', 'mermaid')).stdout,
    'flowchart LR\n  n0["deployment/held: Held"]\n  n1(["configmap/held-config"])\n  n1 -->|missing| n0\n',
  );
  t.match(await status(swell, 'cm/typo', '--wait'), { status: 1, stderr: 'nothing to wait for' });
  t.match(await status(swell, 'sts/held'), { status: 1, stderr: 'there is no statefulset/held' });
  t.match(await status(swell, 'deploy/held', '--wait', '--timeout=100ms'), {
    status: 1,
    stderr: /Held.*\nswell: timed out/,
  });
});

t.test('--wait follows a config change to its end, and fails when it does', async (t) => {
  const swell = await install(t, plane, { values: { settle: '1s' } });
  const app = await swell.app().deploy({ pods: 1 });
  await app.running();
  await app.configMap.edit({ a: '2' });
  t.match(await status(swell, app.label, '--wait'), { status: 0, stdout: 'Current' });
  t.equal(await app.rollouts(), 1);
  await app.patch({ spec: { progressDeadlineSeconds: 2 } });
  await app.configMap.edit({ a: 'broken' });
  t.match(await status(swell, '--wait'), { status: 1, stderr: `swell: ${app.label} failed` });
});

t.test('a user without Secrets, or without the hash key, is told what cannot be known', async (t) => {
  const swell = await install(t, plane, { values: { paused: true } });
  const app = swell.app();
  await app.deploy(app.readingBoth());
  await app.configMap.edit({ a: '2' });
  const account = await swell.api.create({
    kind: 'ServiceAccount',
    metadata: { namespace: swell.namespace, name: 'viewer' },
  });
  await swell.kubectl(['create', 'role', 'viewer', '--verb=get,list', '--resource=deployments,configmaps']);
  await swell.kubectl([
    'create',
    'rolebinding',
    'viewer',
    '--role=viewer',
    `--serviceaccount=${swell.namespace}:viewer`,
  ]);
  const viewer = writeKubeconfig(join(swell.folder, 'viewer'), { ...plane, token: await tokenFor(swell.api, account) });
  const { stdout, stderr } = await status(swell, '--kubeconfig', viewer, '-o', 'json');
  t.match(JSON.parse(stdout).items, [{ phase: 'Pending', children: [{ state: 'changed' }, { state: 'unknown' }] }]);
  t.match(stderr, /cannot list statefulsets[^]*You may not read secrets/);

  const keys = join(swell.folder, 'keys');
  writeFileSync(keys, 'k'.repeat(16));
  await swell.restart([`--hash-key-file=${keys}`]);
  await app.until('a keyed record', ({ metadata }) => metadata.annotations['swell/config'].includes('"key"'));
  t.match((await status(swell)).stderr, 'The controller uses a hash key');
  t.match(await itemsOf(swell), [
    { reason: `not known for ${app.secret.label}`, children: [{ state: 'changed' }, { state: 'unknown' }] },
  ]);
  t.match(await itemsOf(swell, `--hash-key-file=${keys}`, '--paused'), [
    { phase: 'Pending', reason: '--paused', children: [{ state: 'changed' }, { state: 'ok' }] },
  ]);
});
