// Walks through examples/ on a real control plane: npm run demo [-- --keep]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { kubectl, startControlPlane } from './control-plane/control-plane.ts';
import { execute, until, type Finished } from './control-plane/processes.ts';
import { programPath, ROOT } from './control-plane/programs.ts';
import { registerWebhook, startSwell, SWELL } from './control-plane/swell-process.ts';

const { keep } = parseArgs({ options: { keep: { type: 'boolean' } } }).values;
process.chdir(ROOT);

console.log('Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback.');
console.log('The node is simulated: pods are really scheduled and replaced, but no container runs.');
const plane = await startControlPlane();
const args = [`--kubeconfig=${plane.kubeconfig}`, '--enable-webhooks', '--pinning'];
const { ports } = await startSwell(plane, { args });
const hook = (kind: string, group: string, operations: string[], more = {}): object => ({
  name: `${kind}s.swell.invalid`,
  admissionReviewVersions: ['v1'],
  failurePolicy: 'Ignore',
  sideEffects: 'NoneOnDryRun',
  clientConfig: { service: { path: `/mutate-${group && `${group}-`}v1-${kind}` } },
  rules: [{ apiGroups: [group], apiVersions: ['v1'], resources: [`${kind}s`], operations }],
  ...more,
});
const webhooks = [
  ...['deployment', 'statefulset', 'daemonset'].map((kind) => hook(kind, 'apps', ['CREATE', 'UPDATE'])),
  hook('pod', '', ['CREATE'], { objectSelector: { matchExpressions: [{ key: 'swell/pinned', operator: 'Exists' }] } }),
];
const configuration = { kind: 'MutatingWebhookConfiguration', metadata: { name: 'swell' }, webhooks };
await registerWebhook(plane, plane.api, configuration, ports.webhook ?? 0, 'default');

function run(line: string): Promise<Finished> {
  const [program, ...words] = line.split(' ').map((word) => word.replace(/^'|'$/g, ''));
  if (program === 'kubectl') return kubectl(plane, words);
  return execute(process.execPath, [SWELL, ...words], { env: { KUBECONFIG: plane.kubeconfig } });
}

/** Runs a command and shows it, and ends the demo unless it gives what it should. One that only looks is repeated until then. */
async function show(line: string, expected: RegExp, expectedStatus = 0): Promise<void> {
  let output = '';
  const attempt = async (): Promise<boolean> => {
    const { status, stdout, stderr } = await run(line);
    output = stderr + stdout;
    return status === expectedStatus && expected.test(output);
  };
  const onlyLooks = /^kubectl (get|events)|^swell status(?!.*--wait)/.test(line);
  const happened = await (onlyLooks ? until(line, attempt, 60, 300).catch(() => false) : attempt());
  console.log(`\n$ ${line}\n${output.trimEnd()}`);
  if (!happened)
    throw new Error(`The demo failed: expected ${String(expected)} and the exit status ${expectedStatus}.`);
}

function step(title: string): void {
  console.log(`\n\n== ${title}`);
}

const replicaSets = (count: number): RegExp => new RegExp(`^NAME.*\n(web.*\n){${count}}$`);

step('Held: the Deployment comes before its configuration, so its pods wait');
await show('kubectl apply -f examples/app.yaml', /Warning: swell: Missing configmap\/web, secret\/db/);
await show('kubectl get pods', /(Pending[^]*){2}/);

step('Released: the configuration arrives');
await show('kubectl apply -f examples/config.yaml', /created/);
await show('swell status deploy/web --wait --timeout 2m', /Current/);
await show('kubectl get pods', /^NAME.*\n(.*1\/1 +Running.*\n){2}$/);

step('An unread key is ignored');
await show(`kubectl patch secret db -p '{"stringData":{"admin-password":"rotated"}}'`, /patched/);
await show('swell status secret/db', /deployment\/web +Current/);
await show('kubectl get replicasets', replicaSets(2));

step('Rolled: a key that it reads changes');
await show('swell plan -f examples/edits/new-greeting.yaml', /roll .*deployment\/web.*key GREETING/);
await show('kubectl apply -f examples/edits/new-greeting.yaml', /configured/);
await show('swell status deploy/web --wait --timeout 2m', /Current/);
await show('kubectl get replicasets', replicaSets(3));
await show(
  'kubectl get events --field-selector source=swell --sort-by=metadata.resourceVersion -o custom-columns=REASON:reason,MESSAGE:message',
  /RolloutComplete/,
);

step('A dry run shows the hold, and leaves no trace');
await show(
  "kubectl apply --dry-run=server -f examples/stages/api.yaml -o 'jsonpath={..schedulerName}'",
  /wave.pusher.com\/invalid/,
);
await show('kubectl get deployments', /^NAME.*\nweb.*\n$/);

step('A bad change reaches one canary, and is taken back');
await show('kubectl apply -f examples/stages/api.yaml', /created/);
await show('swell status cm/api --wait --timeout 2m', /Current/);
await show('swell plan -f examples/edits/api-broken.yaml', /1 +roll .*api-canary.*\n2 +roll .*api /);
await show('kubectl apply -f examples/edits/api-broken.yaml', /configured/);
await show('swell status cm/api --wait --timeout 2m', /restarted \d times/, 1);
await show('swell status deploy/api-canary', /RolledBack/);
await show('swell status deploy/api', /halted, because deployment\/api-canary/);
await show('kubectl get pods -l app=api', /^NAME.*\n(.*1\/1 +Running +0 .*\n){2}$/);

step('The person on call sees what happened, and reverts the source');
await show('swell history deploy/api-canary', /key MODE.*rolled-back/);
await show('swell diff deploy/api-canary', /-good\n\+crash/);
await show('swell revert configmap/api --yes', /-crash\n\+good/);
await show('swell status cm/api --wait --timeout 2m', /(Current.*\n[^]*){2}$/);

step('A good change goes through all stages');
await show('kubectl apply -f examples/edits/api-fixed.yaml', /configured/);
await show('swell status --wait --timeout 2m', /baking[^]*(Current.*\n[^]*){3}$/);

console.log('\nEvery step happened.');
if (!keep) process.exit(0);
console.log(`
The cluster and swell stay up until Ctrl-C. In another terminal:

  export KUBECONFIG=${plane.kubeconfig}
  alias kubectl=${programPath('kubernetes', 'kubectl')} swell=${join(ROOT, 'dist', 'swell.mjs')}`);
