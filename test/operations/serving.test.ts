import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { request, type RequestOptions } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import t from 'tap';
import { issue, makeAuthority, writeCertDir } from '../../certs/certificates.ts';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { tokenFor } from '../../scripts/control-plane/chart.ts';
import { writeKubeconfig } from '../../scripts/control-plane/control-plane.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import { install, sharedPlane, type Installation } from '../fixtures/installation.ts';
import { reviewOf } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 3;

async function post({ webhookPort: port }: Installation, body: string, options: RequestOptions = {}) {
  const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) };
  const sent = request({
    host: '127.0.0.1',
    port,
    path: '/mutate-apps-v1-deployment',
    method: 'POST',
    ca: plane.ca,
    agent: false,
    headers,
    ...options,
  });
  const [response] = await once(sent.end(body), 'response');
  sent.on('error', () => undefined);
  return { status: response.statusCode, body: JSON.parse(await text(response)) };
}

t.test('what the webhook does with each sort of body', async (t) => {
  const swell = await install(t, plane);
  const app = swell.app();
  await app.configMap.create();
  const review = reviewOf(app.manifest());
  const ask = (changes) => post(swell, JSON.stringify({ ...review, request: { ...review.request, ...changes } }));
  const unchanged = {
    status: 200,
    body: { apiVersion: review.apiVersion, kind: review.kind, response: { uid: review.request.uid, allowed: true } },
  };

  for (const body of [
    '',
    'not json',
    '[]',
    'null',
    '{}',
    JSON.stringify({ ...review, request: {} }),
    JSON.stringify({ ...review, kind: 'Pod' }),
  ]) {
    t.equal((await post(swell, body)).status, 400, body.slice(0, 20));
  }
  t.equal(
    (await post(swell, '', { headers: { 'content-type': 'application/json', 'content-length': 32 * 1024 * 1024 + 1 } }))
      .status,
    413,
  );
  t.same(await ask({ operation: 'DELETE' }), unchanged);
  t.same(await ask({ subResource: 'status' }), unchanged);
  t.same(await ask({ kind: { group: '', version: 'v1', kind: 'Pod' } }), unchanged);
  t.match(await ask({ object: app.manifest({ pod: { volumes: 7 } }) }), {
    body: { response: { allowed: true, warnings: [/left this workload as it is/] } },
  });
  t.match(
    await ask({
      padding: 'x'.repeat(20 * 1024 * 1024),
      ...JSON.parse('{"__proto__": {}, "constructor": {"prototype": {}}}'),
    }),
    { body: { response: { patchType: 'JSONPatch' } } },
  );
  t.equal(await swell.swell.metric('swell_admissions_total{result="error"}'), 1);
});

t.test('a certificate renewed by a symlink swap is served live, and a half-written pair is not', async (t) => {
  const swell = await install(t, plane, { start: false });
  const mount = async (version: string, days: number) => {
    const pair = await issue(plane.authority, undefined, days);
    writeCertDir(join(swell.folder, version), plane.authority, pair);
    symlinkSync(version, join(swell.folder, '..data_tmp'));
    renameSync(join(swell.folder, '..data_tmp'), join(swell.folder, '..data'));
    return new X509Certificate(pair.cert);
  };
  const served = async () => {
    const socket = connect({ host: '127.0.0.1', port: swell.webhookPort, ca: plane.ca });
    await once(socket, 'secureConnect');
    const { fingerprint } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint;
  };
  await mount('..1', 10);
  for (const file of ['tls.crt', 'tls.key']) symlinkSync(`..data/${file}`, join(swell.folder, file));
  await swell.start([`--cert-dir=${swell.folder}`]);

  const renewed = await mount('..2', 20);
  await until('the new certificate', async () => (await served()) === renewed.fingerprint);
  t.equal(await swell.swell.metric('swell_certificate_expiry'), Date.parse(renewed.validTo) / 1000);
  writeFileSync(join(swell.folder, 'tls.crt'), (await issue(plane.authority)).cert);
  await until('a complaint', () => /keeping the last good certificate.*is not the key of/.test(swell.output()));
  t.equal(await served(), renewed.fingerprint);
});

t.test('--client-ca-file admits only callers with a certificate from that CA', async (t) => {
  const swell = await install(t, plane, { start: false });
  await swell.start([`--client-ca-file=${join(plane.certDir, 'ca.crt')}`]);
  const body = JSON.stringify(reviewOf(swell.app().manifest()));
  await t.rejects(post(swell, body));
  await t.rejects(post(swell, body, await issue(await makeAuthority())));
  t.equal((await post(swell, body, await issue(plane.authority))).status, 200);
});

t.test('after SIGTERM it is not ready, and the webhook answers on for the delay', async (t) => {
  const swell = await install(t, plane, { args: ['--shutdown-delay=1h'] });
  swell.swell.child.kill('SIGTERM');
  await until('not ready', async () => !(await swell.swell.isReady()));
  t.equal((await post(swell, JSON.stringify(reviewOf(swell.app().manifest())))).status, 200);
});

t.test('a rotated token keeps working once the old one is revoked', async (t) => {
  const swell = await install(t, plane, { start: false });
  const tokenFile = join(swell.folder, 'token');
  writeFileSync(tokenFile, `${swell.token}\n`);
  await swell.start([`--kubeconfig=${writeKubeconfig(join(swell.folder, 'rotating'), plane, { tokenFile })}`]);
  const app = await swell.app().deploy();

  await swell.api.call('DELETE', pathTo('ServiceAccount', swell.namespace, 'swell'));
  const account = await swell.api.create({
    kind: 'ServiceAccount',
    metadata: { namespace: swell.namespace, name: 'swell' },
  });
  writeFileSync(tokenFile, await tokenFor(swell.api, account));
  // The API server remembers a good token for a while.
  const list = () =>
    swell.kubectl(['--kubeconfig', swell.kubeconfig, 'get', '--raw', pathTo('ConfigMap', swell.namespace)]);
  await until('the old token to be refused', async () => (await list()).status !== 0, 90, 2000);
  await app.rollsOn(() => app.configMap.edit({ a: '2' }));
  t.ok(await swell.swell.metric('swell_api_errors_total{verb="get",resource="configmaps",code="401"}'));
});

for (const [verb, resource, rule] of [
  ['watch', 'configmaps', 0],
  ['patch', 'deployments', 1],
] as const) {
  t.test(`without the right to ${verb} ${resource}, it says so and is not ready until it has it`, async (t) => {
    const swell = await install(t, plane, { start: false });
    const path = pathTo('Role', swell.namespace, `swell.${swell.namespace}`);
    const { rules } = await swell.api.call('GET', path);
    await swell.api.call('PATCH', path, {
      rules: rules.with(rule, { ...rules[rule], verbs: rules[rule].verbs.filter((one) => one !== verb) }),
    });
    await swell.start([], { waitUntilReady: false });
    await until('the log line', () =>
      swell.swell.logs.some(({ level, msg }) => level === 'error' && msg.includes(`cannot ${verb} ${resource}`)),
    );
    await until('the caches', () => swell.output().includes('caches have synced'));
    t.notOk(await swell.swell.isReady());
    await swell.api.call('PATCH', path, { rules });
    await until('ready', swell.swell.isReady);
  });
}
