import { parseChildKind, type ChildKind } from '../../core/workload/child.ts';
import { builtInKinds, groupOf, knownKinds, rowOf, spellingsOf, type WorkloadKind } from '../../core/workload/kinds.ts';
import { workloadLabel, type Workload } from '../../core/workload/workload.ts';
import { isObjectName, quote } from '../../lib/text.ts';
import { connect } from './connect.ts';
import { findControllers } from './controllers.ts';
import { clusterSettings, decisionFlags } from './flags/decision.ts';
import { UsageError, type Invocation } from './flags/flag.ts';
import type { connectionFlags } from './flags/targets.ts';
import { ListedCluster } from './listed-cluster.ts';
import { remark } from './output.ts';

export interface NamedTarget {
  kind?: WorkloadKind;
  childKind?: ChildKind;
  name?: string;
}

/** Reads `TYPE/NAME`, `TYPE NAME`, or a kind of workload alone. */
export function parseTarget(operands: readonly string[]): NamedTarget {
  if (operands.length === 0) return {};
  const [type = '', name, ...rest] = operands
    .join('/')
    .toLowerCase()
    .split('/')
    .map((part) => part.trim());
  const [word = '', ...qualifiers] = type.split('.');
  const rows = knownKinds().filter((row) => spellingsOf(row).includes(word));
  // As with kubectl, a group tells two kinds of one name apart, and a version may come before it.
  const kind = rows.find(
    (row) =>
      qualifiers.length === 0 ||
      [qualifiers, qualifiers.slice(1)].some((parts) => parts.join('.') === groupOf(row.apiVersion)),
  )?.kind;
  const childKind = parseChildKind(word);
  const named = name === undefined ? kind !== undefined : isObjectName(name);
  if ((kind ?? childKind) && named && rest.length === 0) return { kind, childKind, name };
  throw new UsageError(
    `${quote(operands.join(' '))} is not TYPE/NAME of a workload, ConfigMap or Secret, such as deploy/web`,
  );
}

export type ClusterInvocation = Pick<Invocation<typeof connectionFlags & typeof decisionFlags>, 'values' | 'given'>;

/** Connects, and learns the controllers' options. Naming a Rollout is as good as passing `--argo-rollouts`. */
export async function openCluster(
  invocation: ClusterInvocation,
  kind?: WorkloadKind,
): Promise<{ cluster: ListedCluster; namespace: string }> {
  const own = clusterSettings(invocation.values);
  const { client, namespace } = connect(invocation.values);
  const controllers = await findControllers(client, namespace, invocation);
  const [home] = controllers
    .filter(({ watches }) => watches(namespace))
    .sort((a, b) => Number(b.isRunning) - Number(a.isRunning));
  const argoRollouts =
    own.argoRollouts ||
    (kind !== undefined && rowOf(kind).isArgo === true) ||
    controllers.some(({ settings }) => settings.argoRollouts);
  const isWide = 'all-namespaces' in invocation.values && invocation.values['all-namespaces'] === true;
  const published = controllers
    .filter(({ watches }) => isWide || watches(namespace))
    .flatMap(({ settings }) => settings.customKinds);
  const customKinds = [...new Set([...own.customKinds, ...published])];
  const options = home?.settings.options ?? own.options;
  const cluster = new ListedCluster(client, { ...own, argoRollouts, customKinds, options }, controllers, own.options);
  await cluster.loadCustomKinds();
  for (const name of own.customKinds)
    if (!cluster.kinds.some(({ custom }) => custom === name))
      cluster.notes.add(`The cluster serves no ${name} in namespaces.`);
  return { cluster, namespace };
}

/** Only the cluster knows what a custom kind is called. If it cannot be asked, the operand is reported as wrong. */
export async function learnKindsFor(
  { values, given }: Pick<Invocation<typeof connectionFlags>, 'values' | 'given'>,
  operands: readonly string[],
): Promise<void> {
  const isPlain = (type = ''): boolean =>
    parseChildKind(type) !== undefined ||
    /^(ns|namespaces?)$/.test(type) ||
    builtInKinds.some((row) => spellingsOf(row).includes(type));
  const typed = operands.filter((operand, index) => index === 0 || operand.includes('/'));
  if (typed.every((operand) => isPlain(operand.toLowerCase().split('/')[0]?.trim()))) return;
  const defaults = Object.entries(decisionFlags).map(([name, flag]) => [name, flag.read([])] as const);
  const all = { ...Object.fromEntries(defaults), ...values } as ClusterInvocation['values'];
  await openCluster({ values: all, given }).catch(() => undefined);
}

/** Reads the namespace of the one workload that the operands name. */
export async function loadWorkload(
  invocation: ClusterInvocation,
  operands: readonly string[],
): Promise<{ cluster: ListedCluster; workload: Workload }> {
  await learnKindsFor(invocation, operands);
  const { kind, name } = parseTarget(operands);
  if (!kind || name === undefined) throw new UsageError('expected a workload, such as deploy/web');
  const { cluster, namespace } = await openCluster(invocation, kind);
  await cluster.loadWorkloads(namespace);
  const named = { kind, namespace, name };
  const workload = cluster.workloads.get(cluster.workloads.keyFor(named))?.workload;
  if (workload && cluster.scope.watches(namespace)) return { cluster, workload };
  cluster.notes.forEach(remark);
  throw new Error(`there is no ${workloadLabel(named)} in the namespace ${namespace}`);
}
