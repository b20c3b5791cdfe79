import t from 'tap';
import type { Json } from '../../scripts/control-plane/api.ts';
import { succeed } from '../../scripts/control-plane/processes.ts';
import {
  childManifest,
  envFrom,
  fromConfigMap,
  fromSecret,
  mounting,
  PINNED,
  secretKey,
  workloadManifest,
  type Shape,
} from '../fixtures/manifests.ts';
import { fileWith, runOffline } from '../fixtures/offline.ts';
import { config, key, workload, yaml } from '../fixtures/plain-files.ts';

// swell plan --base, which needs neither a cluster nor a kubeconfig.

function plan(base: Json[], next: Json[], ...args: string[]) {
  return runOffline('plan', '--base', fileWith(yaml(base)), '-f', fileWith(yaml(next)), ...args);
}

async function actions(base: Json[], next: Json[], ...args: string[]) {
  const { items } = JSON.parse(await succeed(plan(base, next, '-o', 'json', ...args)));
  return Object.fromEntries(items.map(({ name, action, order }) => [name, [action, order].filter(Boolean).join(' ')]));
}

t.test('it says what would roll and in which order, block, be held, and go stale', async (t) => {
  const staged = (stage: string): Shape => ({ annotations: { 'swell/stage': stage, ...PINNED } });
  const same = [
    workload('canary', staged('1')),
    workload('fleet', staged('2')),
    workload('reloader', { optIn: false, annotations: { 'reloader.stakater.com/auto': 'true' } }),
    workload('plain', { optIn: false }),
    workload('other-key', key('same')),
    workload('loses-key', key('dropped')),
    workload('loses-child', { optIn: false, ...envFrom(fromConfigMap('deleted')) }),
    workload('unrelated', envFrom(fromConfigMap('kept'))),
  ];
  const base = [
    config({ a: '1', same: '1', dropped: '1' }),
    config({}, 'deleted'),
    config({}, 'kept'),
    ...same,
    workload('upgraded', staged('3')),
  ];
  const upgraded = workload('upgraded', {
    ...staged('3'),
    container: { image: 'app:2', envFrom: [fromConfigMap('app')] },
  });
  const next = [
    config({ a: '2', same: '1' }),
    config({}, 'kept'),
    ...same,
    upgraded,
    workload('new'),
    workload('early', envFrom(fromSecret('typo'))),
  ];
  t.same(await actions(base, next), {
    canary: 'roll 1',
    fleet: 'roll 2',
    reloader: 'roll 1',
    upgraded: 'roll 1',
    plain: 'stale',
    'other-key': 'none',
    'loses-key': 'block',
    'loses-child': 'block',
    new: 'create',
    early: 'hold',
  });
  t.match(await plan(base, base, '--fail-on=block,stale,roll,warning'), {
    status: 0,
    stdout: /^$/,
    stderr: 'No workload is affected',
  });
});

t.test('--fail-on picks what exits 1', async (t) => {
  const base = [config({ a: '1' }), workload('web', key('a'))];
  const changes = {
    roll: [config({ a: '2' }), base[1]],
    block: [config({}), base[1]],
    warning: [base[0], workload('web', { ...key('a'), annotations: { 'swell/stgae': '1' } })],
  };
  for (const [failure, next] of Object.entries(changes)) {
    const others = ['block', 'stale', 'roll', 'warning'].filter((one) => one !== failure).join();
    const results = await Promise.all([failure, others].map((list) => plan(base, next, `--fail-on=${list}`)));
    t.same(
      results.map(({ status }) => status),
      [1, 0],
      failure,
    );
  }
});

t.test('a Secret that something else makes is unknown, not missing, to plan and to review', async (t) => {
  const custom = (apiVersion: string, kind: string, name: string, spec: Json) => ({
    apiVersion,
    kind,
    metadata: { name },
    spec,
  });
  const external = (name: string, target?: Json) =>
    custom('external-secrets.io/v1', 'ExternalSecret', name, { target });
  const sealed = (value: string) =>
    custom('bitnami.com/v1alpha1', 'SealedSecret', 'sealed', {
      encryptedData: { a: value },
      template: { metadata: { name: 'overwritten' } },
    });
  const makers = [
    external('own-name'),
    external('unused', { name: 'target' }),
    external('merged', { creationPolicy: 'Merge' }),
    custom('cert-manager.io/v1', 'Certificate', 'certificate', { secretName: 'tls' }),
    {
      ...childManifest('Secret', undefined, 'sops', {}),
      stringData: { a: 'ENC[AES256_GCM,data:x]' },
      sops: { version: '3' },
    },
  ];
  const [made, missing] = [
    ['own-name', 'target', 'sealed', 'tls', 'sops', 'assumed-1'],
    ['unused', 'merged', 'overwritten', 'certificate'],
  ];
  const readers = [...made, ...missing].map((name) => workload(name, { container: { env: [secretKey(name, 'a')] } }));
  const all = [...makers, sealed('x'), ...readers];
  const assume = '--assume-present=Secret/assumed-*';
  t.same(
    await actions([], all, assume),
    Object.fromEntries([...made.map((name) => [name, 'create']), ...missing.map((name) => [name, 'hold'])]),
  );
  t.same(
    await actions(all, [...makers, sealed('y'), ...readers]),
    { sealed: 'unknown' },
    'what the base runs without is taken to exist',
  );
  t.same(await actions(all, [...makers, ...readers]), { sealed: 'block' });

  const review = await succeed(runOffline('review', '-o', 'json', assume, '-f', fileWith(yaml(all))));
  t.same(
    JSON.parse(review)
      .items.filter(({ result }) => result === 'held')
      .map(({ name }) => name),
    missing,
  );
});

t.test('what a Job, a merge or Kubernetes itself supplies is no false alarm', async (t) => {
  const object = (apiVersion: string, kind: string, name: string, rest: Json) => ({
    apiVersion,
    kind,
    metadata: { name },
    ...rest,
  });
  const secret = (name: string, rest = {}) => ({
    ...childManifest('Secret', undefined, name, { other: '1' }),
    ...rest,
  });
  const secrets = { apiGroups: [''], resources: ['secrets'] };
  const supplies = [
    object('batch/v1', 'Job', 'hook', {
      spec: { template: { spec: { containers: [{ name: 'a', args: ['--secret-name=by-flag'] }] } } },
    }),
    object('rbac.authorization.k8s.io/v1', 'Role', 'maker', {
      rules: [
        { ...secrets, verbs: ['create'] },
        { ...secrets, verbs: ['get'], resourceNames: ['by-role'] },
      ],
    }),
    object('rbac.authorization.k8s.io/v1', 'Role', 'reader', {
      rules: [{ ...secrets, verbs: ['get'], resourceNames: ['only-read'] }],
    }),
    object('external-secrets.io/v1', 'ExternalSecret', 'merged', { spec: { target: { creationPolicy: 'Merge' } } }),
    secret('merged'),
    secret('account', { type: 'kubernetes.io/service-account-token' }),
    secret('assumed'),
    secret('lacking'),
  ];
  const [fine, held] = [
    ['by-flag', 'by-role', 'merged', 'account', 'assumed'],
    ['only-read', 'lacking'],
  ];
  const readers = [...fine, ...held].map((name) => workload(name, { container: { env: [secretKey(name, 'token')] } }));
  t.same(
    await actions([], [...supplies, ...readers], '--assume-present=secret/assumed'),
    Object.fromEntries([...fine.map((name) => [name, 'create']), ...held.map((name) => [name, 'hold'])]),
  );
  const [hook, tokenReader] = [supplies[0], readers[0]];
  t.same(await actions([hook, tokenReader], [tokenReader]), {}, 'what a Job made outlives it');
  t.same(
    await actions([secret('by-flag'), hook, tokenReader], [hook, tokenReader]),
    { 'by-flag': 'block' },
    'a Job may only read it',
  );
  const assumed = (data: Json) => [childManifest('Secret', undefined, 'assumed', data), readers[4]];
  t.same(
    await actions(assumed({ token: '1' }), assumed({}), '--assume-present=assumed'),
    { assumed: 'block' },
    'the base had the key',
  );
  const review = runOffline(
    'review',
    '-o',
    'json',
    '--assume-present=assumed',
    '-f',
    fileWith(yaml([...supplies, ...readers])),
  );
  t.same(
    JSON.parse(await succeed(review))
      .items.filter(({ result }) => result === 'held')
      .map(({ name }) => name),
    held,
  );

  const agent = workloadManifest('DaemonSet', undefined, 'agent', { optIn: false, ...envFrom(fromConfigMap('app')) });
  const [lacks, idle] = [workload('lacks', key('never')), workload('idle', { optIn: false, pods: 0 })];
  t.same(await actions([config({ a: '1' }), lacks, idle, agent], [config({ a: '2' }), lacks, idle, agent]), {
    lacks: 'unknown',
    idle: 'none',
    agent: 'stale',
  });
});

t.test('the names of keys count, though their values are encrypted or kept elsewhere', async (t) => {
  const makers = (name: string) => [
    { ...childManifest('Secret', undefined, 'sops', {}), stringData: { [name]: 'ENC[x]' }, sops: { version: '3' } },
    {
      apiVersion: 'bitnami.com/v1alpha1',
      kind: 'SealedSecret',
      metadata: { name: 'sealed' },
      spec: { encryptedData: { [name]: 'x' } },
    },
    { ...childManifest('Secret', undefined, 'flux', {}), data: { [name]: '${PASSWORD}' } },
    ...Object.entries({
      listed: {},
      extracted: { dataFrom: [{}] },
      templated: { target: { template: { data: { a: '{{ .x }}' } } } },
    }).map(([own, more]) => ({
      apiVersion: 'external-secrets.io/v1',
      kind: 'ExternalSecret',
      metadata: { name: own },
      spec: { data: [{ secretKey: name }], ...more },
    })),
  ];
  const readers = ['sops', 'sealed', 'flux', 'listed', 'extracted', 'templated'].map((name) =>
    workload(name, { container: { env: [secretKey(name, 'a')] } }),
  );
  t.same(await actions([...makers('a'), ...readers], [...makers('renamed'), ...readers]), {
    sops: 'block',
    sealed: 'block',
    flux: 'block',
    listed: 'block',
    extracted: 'unknown',
    templated: 'unknown',
  });
});

t.test('the comment warns of a CronJob that loses a child, and of two environments in one input', async (t) => {
  const jobTemplate = { spec: { template: workload('any').spec.template } };
  const cronJob = { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'nightly' }, spec: { jobTemplate } };
  t.match(
    await plan(
      [config({ a: '1' }), config({ a: '2' }), cronJob, workload('web')],
      [cronJob],
      '-o',
      'markdown',
      '--fail-on=warning',
    ),
    {
      status: 1,
      stdout:
        /configmap\/default\/app is in the base more than once[^]*cronjob\/nightly would lack configmap\/app[^]*deployment\/web would be removed/,
    },
  );
});

t.test("the comment stays short with hundreds of workloads, and users' text stays text", async (t) => {
  const many = Array.from({ length: 400 }, (_, n) => workload(`app${n}`, n % 2 ? {} : key(`key${n}`)));
  const data = (value: string) => Object.fromEntries(many.map((_, n) => [`key${n}`, value]));
  const odd = workload('odd', mounting({ configMap: { name: '`|<img src=x> @team\n# [a](b)' } }));
  const comment = await succeed(
    plan([config(data('1')), ...many], [config(data('2')), ...many, odd], '-o', 'markdown'),
  );
  const lines = comment.trimEnd().split('\n');
  t.match(lines[0], '### swell plan: 1 hold, 400 roll');
  t.ok(lines.length < 35 && comment.includes('and 197 more'));
  t.notMatch(comment.replace(/`[^`\n]*`/g, ''), /[<@`[]/, 'all of it is inside code spans');
  t.ok(lines.filter((line) => line.startsWith('|')).every((line) => line.split('|').length === 7));
});
