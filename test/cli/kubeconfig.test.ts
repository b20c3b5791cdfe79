import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { issue } from '../../certs/certificates.ts';
import type { Json } from '../../scripts/control-plane/api.ts';
import { execute, temporaryFolder, until } from '../../scripts/control-plane/processes.ts';
import { programPath } from '../../scripts/control-plane/programs.ts';
import { forwardProxy, listen, MADE_UP_HOST, socksProxy } from '../fixtures/forward-proxy.ts';
import { install, NO_WEBHOOK, sharedPlane, THIS_BUILD } from '../fixtures/installation.ts';

const plane = await sharedPlane(t);
const swell = await install(t, plane, { values: NO_WEBHOOK });
const target = await swell.app().deploy();
const certificate = await issue(plane.authority, [MADE_UP_HOST, '127.0.0.1']);
const caFile = join(plane.certDir, 'ca.crt');
const behindProxy = { server: plane.server.replace('127.0.0.1', MADE_UP_HOST), 'tls-server-name': 'localhost' };
const EXEC = { apiVersion: 'client.authentication.k8s.io/v1', command: './login', interactiveMode: 'IfAvailable' };
t.jobs = 3;

/** A home folder with a kubeconfig in it, among whose entries are some that are unused and incomplete. */
function home({ cluster = {}, user = { token: plane.token }, plugin }: Json, unused = false) {
  const folder = temporaryFolder();
  mkdirSync(join(folder, '.kube'));
  const extra = (entry: object) => (unused ? [{ name: 'unused', ...entry }] : []);
  const config = {
    'current-context': 'a',
    clusters: [
      ...extra({ cluster: {} }),
      { name: 'a', cluster: { server: plane.server, 'certificate-authority': caFile, ...cluster } },
    ],
    users: [...extra({ user: { tokenFile: 'gone' } }), { name: 'a', user }],
    contexts: [
      ...extra({ context: {} }),
      { name: 'a', context: { cluster: 'a', user: 'a', namespace: swell.namespace } },
    ],
  };
  const file = (name: string) => join(folder, '.kube', name);
  writeFileSync(file('config'), JSON.stringify(config));
  if (plugin) writeFileSync(file('login'), `#!/bin/sh\ncd "$HOME/.kube"\n${plugin}\n`, { mode: 0o700 });
  const env = { HOME: folder, KUBECONFIG: '' };
  return {
    file,
    env,
    swell: (more = {}, args = ['status', target.label]) =>
      execute(process.execPath, [THIS_BUILD.program, ...args], { env: { ...env, ...more } }),
    kubectl: (more = {}) =>
      execute(programPath('kubernetes', 'kubectl'), ['get', '--raw', target.path], { env: { ...env, ...more } }),
  };
}

async function bothWork(t: Test, setup: ReturnType<typeof home>, env = {}) {
  for (const run of [setup.kubectl, setup.swell]) t.match(await run(env), { status: 0, stdout: target.name });
}

const printToken = (token: string) =>
  `echo '{"apiVersion":"${EXEC.apiVersion}","kind":"ExecCredential","status":{"token":"'${token}'"}}'`;

t.test('in a pod, ~/.kube/config wins', (t) =>
  bothWork(t, home({}), { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '1' }),
);

t.test('entries that are unused may be incomplete', (t) => bothWork(t, home({}, true)));

t.test('a plugin is found beside the kubeconfig, is run once, and is told what kubectl tells it', async (t) => {
  const setup = home({
    cluster: { extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }] },
    user: { exec: { ...EXEC, provideClusterInfo: true, env: [{ name: 'TOKEN', value: plane.token }] } },
    plugin: `printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> told\n${printToken('$TOKEN')}`,
  });
  await bothWork(t, setup);
  const [byKubectl, ...bySwell] = readFileSync(setup.file('told'), 'utf8')
    .trim()
    .split(/\n+/)
    .map((line) => JSON.parse(line));
  t.strictSame(bySwell, [byKubectl]);
});

t.test('a plugin can prompt on a terminal', { skip: process.platform !== 'linux' }, async (t) => {
  const { env } = home({ user: { exec: EXEC }, plugin: `echo Code? >&2\nread code\n${printToken('$code')}` });
  const command = `'${process.execPath}' '${THIS_BUILD.program}' status ${target.label}`;
  t.match(
    await execute('timeout', ['60', 'script', '-qec', command, '/dev/null'], { env, input: `${plane.token}\n` }),
    {
      status: 0,
      stdout: new RegExp(`Code\\?[^]*${target.name}`),
    },
  );
});

t.test('a plugin whose token is refused is run again', async (t) => {
  const plugin = `[ -e ran ] && token=${plane.token} || token=old\ntouch ran\n${printToken('$token')}`;
  const setup = home({ user: { exec: EXEC }, plugin });
  t.match(await setup.swell(), { status: 0, stdout: target.name });
});

t.test('a plugin that fails gets its cause and the next step, and its output is not shown', async (t) => {
  for (const [exec, plugin, cause] of [
    [{ installHint: 'Ask\nthe platform team' }, '', /login was not found: Ask the platform team/],
    [{}, 'echo TOP-SECRET', /printed no ExecCredential/],
    [{}, 'echo Session over >&2; exit 3', /^Session over\n.*exit code 3: log in again/s],
    [{ interactiveMode: 'Always' }, 'true', /needs a terminal/],
  ] as const) {
    const { status, stderr } = await home({ user: { exec: { ...EXEC, ...exec } }, plugin }).swell();
    t.match({ status, stderr }, { status: 1, stderr: cause });
    t.notMatch(stderr, 'TOP-SECRET');
  }
});

t.test('as-groups gives the rights of those groups, to read and to write', async (t) => {
  const [apiVersion, metadata] = ['rbac.authorization.k8s.io/v1', { namespace: swell.namespace, name: 'team' }];
  await swell.api.create({
    apiVersion,
    kind: 'RoleBinding',
    metadata,
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'Group', name: 'équipe' }],
  });
  const as = { token: plane.token, as: 'ann', 'as-uid': '7', 'as-user-extra': { 'acme.io/team': ['a'] } };
  const member = home({ user: { ...as, 'as-groups': ['other', 'équipe'] } });
  await until('the binding', async () => (await member.kubectl()).status === 0);
  t.match(await member.swell({}, ['pause', target.label]), { status: 0 });
  t.match(await home({ user: as }).swell(), { status: 1, stderr: 'User "ann" cannot' });
  t.match(await home({ user: { token: plane.token, 'as-groups': ['a'] } }).swell(), { status: 1, stderr: 'add "as"' });
});

t.test('a server on plain HTTP, as with kubectl proxy, is reached and is sent no token', async (t) => {
  const tokens = new Set<unknown>();
  const server = createServer((request, response) => {
    tokens.add(request.headers.authorization);
    response.writeHead(500).end('{"message":"reached"}');
  });
  const setup = home({ cluster: { server: `http://127.0.0.1:${await listen(t, server)}` } });
  await setup.kubectl();
  t.match(await setup.swell(), { stderr: 'reached' });
  t.strictSame([...tokens], [undefined]);
});

t.test('the API server is reached through HTTPS_PROXY, and through proxy-url whatever NO_PROXY says', async (t) => {
  const [plain, secure] = [await forwardProxy(t, 'me:p@ss'), await forwardProxy(t, 'me:p@ss', certificate)];
  await bothWork(t, home({ cluster: behindProxy }), { https_proxy: `me:p%40ss@${plain.address}` });
  const socks = { ...behindProxy, 'proxy-url': `socks5://${await socksProxy(t)}` };
  await bothWork(t, home({ cluster: socks }), { NO_PROXY: '*' });
  const env = { HTTPS_PROXY: `https://me:p%40ss@${secure.address}`, NODE_EXTRA_CA_CERTS: caFile };
  t.match(await home({ cluster: behindProxy }).swell(env), { status: 0, stdout: target.name });
  t.match(await home({ cluster: { ...behindProxy, 'tls-server-name': '' } }).swell(env), {
    status: 1,
    stderr: "does not match certificate's altnames",
  });
  const refused = await home({ cluster: behindProxy }).swell({ HTTPS_PROXY: `me:TOP-SECRET@${plain.address}` });
  t.match(refused, { status: 1, stderr: /the proxy 127.0.0.1:\d+ did not connect .*407.*check HTTPS_PROXY/ });
  t.notMatch(refused.stderr, 'TOP-SECRET');
});

t.test("a bare percent sign in a proxy's password is taken as it is", async (t) => {
  const { address } = await forwardProxy(t, 'me:100%');
  t.match(await home({ cluster: behindProxy }).swell({ HTTPS_PROXY: `me:100%@${address}` }), { status: 0 });
});

t.test('a proxy that never answers is given up on', async (t) => {
  const port = await listen(t, createTcpServer());
  t.match(await home({ cluster: behindProxy }).swell({ HTTPS_PROXY: `127.0.0.1:${port}` }), {
    status: 1,
    stderr: /the proxy .* did not connect .*it did not answer/,
  });
});

for (const scheme of ['http', 'https']) {
  t.test(`the controller watches through a proxy, and posts to an ${scheme} receiver through it`, async (t) => {
    const posts: unknown[] = [];
    const receiver = scheme === 'https' ? createSecureServer(certificate) : createServer();
    receiver.on('request', (request, response) => response.end(String(posts.push(request.url))));
    const address = `${MADE_UP_HOST}:${await listen(t, receiver)}`;
    const proxy = await forwardProxy(t, 'me:pass');
    const own = await install(t, plane, { start: false, values: NO_WEBHOOK });
    const { file } = home({ cluster: behindProxy, user: { token: own.token } });
    const url = `http://me:pass@${proxy.address}`;
    await own.start([`--kubeconfig=${file('config')}`, `--notify-url=${scheme}://${address}/hook`], {
      env: { HTTPS_PROXY: url, HTTP_PROXY: url, NODE_EXTRA_CA_CERTS: caFile },
    });
    const app = await own.app().deploy();
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    t.equal(await until('a post', () => posts[0]), '/hook');
    t.ok(proxy.seen.includes(scheme === 'https' ? `CONNECT ${address}` : `POST http://${address}/hook`));
  });
}
