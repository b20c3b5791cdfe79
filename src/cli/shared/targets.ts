import { knownKinds, rowOf } from '../../cluster/known-kinds.ts';
import { parseChildKind, type ChildKind } from '../../core/workload/child.ts';
import { groupOf, spellingsOf, type WorkloadKind } from '../../core/workload/kinds.ts';
import { workloadLabel, type Workload } from '../../core/workload/workload.ts';
import type { Client } from '../../kube/client.ts';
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

function parseType(type: string): NamedTarget {
  const [word = '', ...qualifiers] = type.split('.');
  // As with kubectl, a group tells two kinds of one name apart, and a version may come before it.
  const groups = [qualifiers.join('.'), qualifiers.slice(1).join('.')];
  const row = knownKinds().find(
    (one) => spellingsOf(one).includes(word) && (qualifiers.length === 0 || groups.includes(groupOf(one.apiVersion))),
  );
  return { kind: row?.kind, childKind: parseChildKind(word) };
}

/** Reads `TYPE/NAME`, `TYPE NAME`, or a kind of workload alone. */
export function parseTarget(operands: readonly string[]): NamedTarget {
  if (operands.length === 0) return {};
  const [type = '', name, ...rest] = operands
    .join('/')
    .toLowerCase()
    .split('/')
    .map((part) => part.trim());
  const { kind, childKind } = parseType(type);
  const named = name === undefined ? kind !== undefined : isObjectName(name);
  if ((kind ?? childKind) && named && rest.length === 0) return { kind, childKind, name };
  throw new UsageError(
    `${quote(operands.join(' '))} is not TYPE/NAME of a workload, ConfigMap or Secret, such as deploy/web`,
  );
}

export type ClusterInvocation = Pick<Invocation<typeof connectionFlags & typeof decisionFlags>, 'values' | 'given'>;

export interface Opened {
  client: Client;
  cluster: ListedCluster;
  namespace: string;
}

/** Connects, and learns the controllers' options. Naming a Rollout is as good as passing `--argo-rollouts`. */
export async function openCluster(invocation: ClusterInvocation, kind?: WorkloadKind): Promise<Opened> {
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
  return { client, cluster, namespace };
}

/**
 * Only the cluster knows what a custom kind is called, so this opens it if an operand has an unknown type. Otherwise,
 * or if that fails, it gives nothing, and a wrong operand is reported as such.
 */
export async function openForCustomKinds(
  { values, given }: Pick<Invocation<typeof connectionFlags>, 'values' | 'given'>,
  operands: readonly string[],
): Promise<Opened | undefined> {
  const isKnown = (operand: string): boolean => {
    const type = operand.toLowerCase().split('/')[0]?.trim() ?? '';
    const { kind, childKind } = parseType(type);
    return (kind ?? childKind) !== undefined || /^(ns|namespaces?)$/.test(type);
  };
  if (operands.filter((operand, index) => index === 0 || operand.includes('/')).every(isKnown)) return undefined;
  const defaults = Object.entries(decisionFlags).map(([name, flag]) => [name, flag.read([])] as const);
  const all = { ...Object.fromEntries(defaults), ...values } as ClusterInvocation['values'];
  return openCluster({ values: all, given }).catch(() => undefined);
}

/** Reads the namespace of the one workload that the operands name. */
export async function loadWorkload(
  invocation: ClusterInvocation,
  operands: readonly string[],
): Promise<{ cluster: ListedCluster; workload: Workload }> {
  const opened = await openForCustomKinds(invocation, operands);
  const { kind, name } = parseTarget(operands);
  if (!kind || name === undefined) throw new UsageError('expected a workload, such as deploy/web');
  const { cluster, namespace } = opened ?? (await openCluster(invocation, kind));
  await cluster.loadWorkloads(namespace);
  const named = { kind, namespace, name };
  const workload = cluster.workloads.get(cluster.workloads.keyFor(named))?.workload;
  if (workload && cluster.scope.watches(namespace)) return { cluster, workload };
  cluster.notes.forEach(remark);
  throw new Error(`there is no ${workloadLabel(named)} in the namespace ${namespace}`);
}
