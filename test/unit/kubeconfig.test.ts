import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import t from 'tap';
import { temporaryFolder } from '../../scripts/control-plane/processes.ts';
import { loadKubeconfig, type KubeconfigChoice } from '../../src/kube/kubeconfig.ts';
import { proxyFor } from '../../src/kube/proxy.ts';

const root = temporaryFolder();
function write(name: string, content: string) {
  mkdirSync(dirname(join(root, name)), { recursive: true });
  writeFileSync(join(root, name), content);
  return join(root, name);
}
const configFor = (name: string) => `current-context: ${name}
clusters: [{ name: ${name}, cluster: { server: "https://${name}" } }]
contexts: [{ name: ${name}, context: { cluster: ${name}, namespace: "" } }]
`;
function chosen(env: NodeJS.ProcessEnv, choice: KubeconfigChoice) {
  const pod = { KUBERNETES_SERVICE_HOST: 'pod', KUBERNETES_SERVICE_PORT: '443', POD_NAMESPACE: '' };
  Object.assign(process.env, { HOME: root, KUBECONFIG: '', ...pod, ...env });
  const { server, namespace } = loadKubeconfig({ ...choice, root });
  return `${server.host} ${namespace}`;
}
write('var/run/secrets/kubernetes.io/serviceaccount/token', 'a');
write('var/run/secrets/kubernetes.io/serviceaccount/namespace', 'ci\n');
write('.kube/config', configFor('home'));
const listed = write('listed', configFor('listed'));

t.test("the commands take a pod's own cluster last, and the controller before ~/.kube/config", (t) => {
  const [asKubectl, none] = [true, join(root, 'none')];
  t.equal(chosen({}, { asKubectl }), 'home ci');
  t.equal(chosen({ POD_NAMESPACE: 'job' }, { asKubectl }), 'home job');
  t.equal(
    chosen({ KUBECONFIG: [none, write('empty', '# nothing'), listed].join(delimiter) }, { asKubectl }),
    'listed ci',
  );
  t.equal(chosen({ KUBECONFIG: none }, { asKubectl }), 'pod ci');
  t.throws(() => chosen({ HOME: none }, { asKubectl, context: 'prod' }), /no kubeconfig found at/);
  t.throws(() => chosen({}, { asKubectl, context: 'prod' }), /no context "prod": pass --context with one of "home"/);
  t.throws(() => chosen({}, { asKubectl, path: none }), /none: no such file/);
  t.equal(chosen({}, {}), 'pod ci');
  t.equal(chosen({ KUBECONFIG: listed }, {}), 'listed default');
  t.equal(chosen({ KUBERNETES_SERVICE_HOST: '' }, {}), 'home default');
  t.end();
});

t.test('a broken kubeconfig gets its line, and none of its text', (t) => {
  const path = write('broken', 'users:\n- user:\n    token: *TOP-SECRET\n');
  t.throws(() => chosen({}, { path }), /broken: line 3: it is not valid YAML: [a-z ]+$/);
  t.throws(() => chosen({}, { path: write('pasted', 'kind: Config\nusers:\u00A0[]\na: b\n') }), /no-break space/);
  t.end();
});

t.test("the proxy variables are read by Go's rules", (t) => {
  const cases = [
    ['', ['a.com', '10.0.0.1', 'sub.localhost'], ['localhost:1', '127.0.0.2', '[::1]']],
    ['*', [], ['a.com', '10.0.0.1']],
    ['b.org , A.com,', ['aa.com', 'a.com.cn'], ['a.com', 'x.a.com:8443']],
    ['.a.com,*.b.com', ['a.com', 'b.com'], ['x.a.com', 'y.x.b.com']],
    ['a.com:443,10.0.0.1:6443', ['a.com:8443', '10.0.0.1'], ['a.com', '10.0.0.1:6443']],
    ['10.96.0.0/12,fd00::/8,1.2.3.4/99', ['10.112.0.1', '[fe00::1]', 'a.com'], ['10.100.0.1', '[fd00::1]']],
    ['fd00::1,[fd00::2]:1,0.1', ['[fd00::2]', '10.0.0.1'], ['[fd00:0::1]', '[fd00::2]:1']],
  ] as const;
  for (const [no_proxy, proxied, direct] of cases) {
    const isProxied = (host: string) => proxyFor(new URL(`https://${host}`), undefined, { HTTPS_PROXY: 'p', no_proxy });
    t.same([...proxied, ...direct].filter(isProxied), proxied, no_proxy);
  }
  const via = (url: string, env: NodeJS.ProcessEnv) => proxyFor(new URL(url), undefined, env)?.url.href;
  t.equal(via('https://a', { HTTPS_PROXY: 'upper:1', https_proxy: 'lower:1' }), 'http://upper:1/');
  t.equal(via('https://a', { HTTP_PROXY: 'p:1', ALL_PROXY: 'p:1' }), undefined);
  t.equal(via('http://a', { HTTP_PROXY: '', http_proxy: 'socks5://p' }), 'socks5://p');
  t.throws(() => via('https://a', { HTTPS_PROXY: 'ftp://me:TOP-SECRET@p' }), /^HTTPS_PROXY is not a proxy's URL[^@]*$/);
  t.end();
});
