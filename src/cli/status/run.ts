import { childLabel } from '../../core/model/child.ts';
import { workloadLabel } from '../../core/model/workload.ts';
import { UsageError, type Invocation } from '../shared/flags/flag.ts';
import { print, printItems, remark } from '../shared/output.ts';
import { openCluster, parseTarget } from '../shared/targets.ts';
import type { statusCommand } from './command.ts';
import { look, type Query } from './query.ts';
import { mermaid, readerTree, workloadTable, workloadTree } from './views.ts';
import { waitFor } from './wait.ts';

export async function run(invocation: Invocation<typeof statusCommand.flags>): Promise<number> {
  const { values, operands } = invocation;
  const { kind, childKind, name } = parseTarget(operands);
  if (name !== undefined && kind && values['all-namespaces'])
    throw new UsageError('a workload cannot be named across all namespaces: use -n');
  if (values.timeout > 0 && !values.wait) throw new UsageError('--timeout needs --wait');
  const { cluster, namespace } = await openCluster(invocation, kind);
  const query: Query = {
    namespace: values['all-namespaces'] ? undefined : namespace,
    selector: values.selector,
    kind,
    workload: kind && name !== undefined ? { kind, namespace, name } : undefined,
    child: childKind && name !== undefined ? { kind: childKind, namespace, name } : undefined,
  };
  let looks = 0;
  const lookOrFail = async (): ReturnType<typeof look> => {
    const seen = await look(looks++ === 0 ? cluster : await cluster.reopen(namespace, invocation), query);
    if (query.workload && seen.items.length === 0)
      throw new Error(`there is no ${workloadLabel(query.workload)} in the namespace ${namespace}`);
    return seen;
  };

  const first = await lookOrFail();
  first.notes.forEach(remark);
  const { items, failure } = values.wait
    ? await waitFor(first.items, async () => (await lookOrFail()).items, query, values.timeout)
    : { ...first, failure: '' };
  if (values.output === 'json') printItems(items);
  else if (values.output === 'mermaid') print(mermaid(items));
  else if (items.length === 0)
    remark(
      query.child
        ? `No workload reads ${childLabel(query.child, namespace)} of ${namespace}.`
        : `No workload${query.namespace ? ` of ${query.namespace}` : ''}${query.selector ? ' with those labels' : ''} has opted in.`,
    );
  else if (query.child) print(readerTree(query.child, items));
  else print(query.workload ? items.flatMap(workloadTree) : workloadTable(items, values['all-namespaces']));
  for (const item of items) for (const warning of item.warnings) remark(`Warning: ${workloadLabel(item)}: ${warning}`);
  if (failure) throw new Error(failure);
  return 0;
}
