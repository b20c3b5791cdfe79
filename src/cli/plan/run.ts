import { printable } from '../../lib/text.ts';
import { workloadLabel } from '../../core/model/workload.ts';
import { clusterSettings, decisionFlags } from '../shared/flags/decision.ts';
import { choice, parseCommandLine, toggle } from '../shared/flags/flag.ts';
import { childKindOf } from '../shared/manifests/check.ts';
import { childrenAmong } from '../shared/manifests/children.ts';
import { fileFlags, readManifests } from '../shared/manifests/read.ts';
import { print, printItems, remark, table, tone } from '../shared/output.ts';
import { applyEdits, predict, putInOrder } from './prediction.ts';
import { connect, connectionFlags, selectionFlags } from '../shared/connect.ts';
import { ClusterReader } from '../shared/cluster-reader.ts';
import { policyIfOptedIn, evaluationInputs } from '../shared/infer-options.ts';
import { evaluateWorkloads } from '../shared/evaluate.ts';

export const usage = {
  name: 'swell plan',
  summary: 'Shows what applying edited ConfigMaps and Secrets would restart, block or release. It writes nothing.',
  operands: '-f FILE...',
  flags: {
    ...fileFlags,
    output: { ...choice(['json'], 'print JSON'), short: 'o' },
    'server-side': toggle('plan for a server-side apply, as Helm 4 and Flux make'),
    'exit-code': toggle('exit 1 if anything would roll'),
    ...connectionFlags,
    ...selectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell plan -f configmap.yaml
  kustomize build prod | swell plan --exit-code -f -`,
};

export async function run(argv: readonly string[]): Promise<number> {
  const { values, operands = [] } = parseCommandLine(usage, argv) ?? {};
  if (!values) return 0;
  const settings = clusterSettings(values);
  const objects = await readManifests([...values.filename, ...operands], values.recursive);
  const { client, namespace } = connect(values);
  const edits = childrenAmong(objects, namespace);
  if (objects.length === 0) throw new Error('there is no object in the input');
  if (!objects.every(childKindOf))
    remark('Only ConfigMaps and Secrets are planned for; workloads are taken as they are in the cluster.');

  const reader = new ClusterReader(client, settings);
  for (const edit of edits.values()) reader.addName(edit);
  await reader.loadReadersOf([...edits.values()], values.selector);
  const workloads = reader.workloads().filter((workload) => !workload.deleting && reader.isSelected(workload));
  const readers = (await evaluationInputs(reader, workloads)).filter((input) =>
    [input.policy, policyIfOptedIn(input)].some(({ references }) => references.some(({ id }) => edits.has(id))),
  );
  const edited = await applyEdits(reader, edits, values['server-side']);
  await reader.loadChildren([...edits.values()]);
  const items = (await evaluateWorkloads(reader, readers)).map((evaluation) => predict(evaluation, edited));
  putInOrder(items);

  const rows = items.map((item) => [
    String(item.order ?? '-'),
    tone(item.action),
    item.namespace,
    workloadLabel(item),
    printable(item.reason),
  ]);
  if (values.output) printItems(items);
  else if (items.length > 0) print(table([['ORDER', 'ACTION', 'NAMESPACE', 'WORKLOAD', 'REASON'], ...rows]));
  else remark('No workload reads these.');
  reader.notes.forEach(remark);
  return Number(values['exit-code'] && items.some(({ action }) => action === 'roll'));
}
