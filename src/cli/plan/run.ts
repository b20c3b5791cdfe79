import { workloadLabel } from '../../core/model/workload.ts';
import { printable } from '../../lib/text.ts';
import { evaluateWorkloads, referencesOf } from '../shared/evaluate.ts';
import type { Invocation } from '../shared/flags/flag.ts';
import { childKindOf } from '../shared/manifests/check.ts';
import { childrenAmong } from '../shared/manifests/children.ts';
import { readManifests } from '../shared/manifests/read.ts';
import { print, printItems, remark, table, tone } from '../shared/output.ts';
import { openCluster } from '../shared/targets.ts';
import type { planCommand } from './command.ts';
import { applyEdits, predict, putInOrder } from './prediction.ts';

export async function run(invocation: Invocation<typeof planCommand.flags>): Promise<number> {
  const { values, operands } = invocation;
  const objects = await readManifests([...values.filename, ...operands], values.recursive);
  const { cluster, namespace } = await openCluster(invocation);
  const edits = childrenAmong(objects, namespace);
  if (objects.length === 0) throw new Error('there is no object in the input');
  if (!objects.every(childKindOf))
    remark('Only ConfigMaps and Secrets are planned for; workloads are taken as they are in the cluster.');

  for (const edit of edits.values()) cluster.catalog.add(edit);
  await cluster.loadReadersOf([...edits.values()], values.selector);
  const readers = cluster
    .selected()
    .filter((workload) => !workload.deleting && referencesOf(cluster, workload).some(({ id }) => edits.has(id)));
  const edited = await applyEdits(cluster, edits, values['server-side']);
  await cluster.loadChildren([...edits.values()]);
  const items = (await evaluateWorkloads(cluster, readers)).map((evaluation) => predict(evaluation, edited));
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
  for (const item of items) for (const warning of item.warnings) remark(`Warning: ${workloadLabel(item)}: ${warning}`);
  cluster.notes.forEach(remark);
  return Number(values['exit-code'] && items.some(({ action }) => action === 'roll'));
}
