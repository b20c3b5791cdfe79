import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterSettings } from '../../cluster/cluster.ts';
import { findStuckPods } from '../../cluster/stuck-pods.ts';
import { childId, childLabel, parseChildKind, type ChildName } from '../../core/child.ts';
import { isHeld } from '../../core/hold.ts';
import { kinds } from '../../core/kinds.ts';
import { eventTypes } from '../../core/names.ts';
import { stuckFrom } from '../../core/stuck-pods.ts';
import { isObjectName, listSome, messageOf, quote } from '../../core/text.ts';
import { workloadKey, workloadLabel, type WorkloadName } from '../../core/workload.ts';
import { hasStatus, tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import { reportChildren } from '../child-report.ts';
import { clusterSettings, decisionFlags } from '../decision-flags.ts';
import { choice, duration, parseCommandLine, toggle, UsageError } from '../flag.ts';
import { print, printItems, remark } from '../output.ts';
import { connect, connectionFlags, selectionFlags } from '../session.ts';
import { Snapshot } from '../snapshot.ts';
import { mermaid, readerTree, workloadTable, workloadTree, type StatusItem } from '../status-views.ts';
import { policyIfOptedIn, subjectsOf, survey, type Finding, type Subject } from '../survey.ts';
import { findWaveLeftovers } from '../wave-leftovers.ts';

export const usage = {
  name: 'swell status',
  summary: 'Shows where each workload stands, and why.',
  operands: '[TYPE/NAME]',
  flags: {
    output: { ...choice(['json', 'mermaid'], 'print JSON, or the graph'), short: 'o' },
    wait: toggle('show progress until all are Current; exit 1 if one fails'),
    timeout: duration('0s', 'with --wait: give up after this long; 0s for never'),
    ...connectionFlags,
    ...selectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell status -A
  swell status deploy/web         # its children
  swell status secret/db          # who reads it
  kubectl apply -f config.yaml && swell status cm/app --wait --timeout 5m`,
};

interface Query {
  /** Unset for all. */
  namespace?: string;
  selector?: string;
  kind?: WorkloadName['kind'];
  workload?: WorkloadName;
  child?: ChildName;
}

const POLL_EVERY = 1000;

function parseTarget(operands: readonly string[]): {
  kind?: WorkloadName['kind'];
  childKind?: ChildName['kind'];
  name?: string;
} {
  if (operands.length === 0) return {};
  const [type = '', name, ...rest] = operands
    .join('/')
    .toLowerCase()
    .split('/')
    .map((part) => part.trim());
  const word = type.split('.')[0] ?? '';
  const kind = Object.values(kinds).find((row) => [row.kind.toLowerCase(), row.plural, row.short].includes(word))?.kind;
  const childKind = parseChildKind(word);
  const named = name === undefined ? kind !== undefined : isObjectName(name);
  if ((kind ?? childKind) && named && rest.length === 0) return { kind, childKind, name };
  throw new UsageError(
    `${quote(operands.join(' '))} is not TYPE/NAME of a workload, ConfigMap or Secret, such as deploy/web`,
  );
}

function isAskedFor(subject: Subject, { kind, workload, child }: Query): boolean {
  if (workload) return workloadKey(subject.workload) === workloadKey(workload);
  if (child)
    return [subject.policy, policyIfOptedIn(subject)].some(({ references }) =>
      references.some(({ id }) => id === childId(child)),
    );
  const { marks } = subject.workload;
  return (
    (kind ?? subject.workload.kind) === subject.workload.kind &&
    (subject.policy.style !== undefined ||
      subject.policy.problems.length > 0 ||
      isHeld(marks) ||
      marks.record !== undefined)
  );
}

async function itemOf(
  client: Client,
  { situation: { workload }, decision, phase, reason, keyUnknown }: Finding,
): Promise<StatusItem> {
  const stuck = stuckFrom(workload) <= Date.now() ? await findStuckPods(client, workload).catch(tolerate(403)) : [];
  // A missing child is the reason already.
  const notices = [...decision.notices, ...(stuck ?? [])].filter(
    (notice) => eventTypes[notice.reason] === 'Warning' && notice.reason !== 'ChildMissing',
  );
  const children = reportChildren(decision, keyUnknown);
  const unknown = children
    .filter(({ state }) => state === 'unknown')
    .map((child) => childLabel(child, workload.namespace));
  const caveat = unknown.length > 0 ? `; not known for ${listSome(unknown, 3)}` : '';
  const { kind, namespace, name } = workload;
  return {
    kind,
    namespace,
    name,
    phase: phase ?? null,
    reason: reason + caveat,
    children,
    warnings: notices.map(({ message }) => message),
  };
}

async function look(
  client: Client,
  settings: ClusterSettings,
  query: Query,
): Promise<{ items: StatusItem[]; notes: Set<string> }> {
  const snapshot = new Snapshot(client, settings);
  await (query.child
    ? snapshot.loadReadersOf([query.child], query.selector)
    : snapshot.loadWorkloads(query.namespace, query.selector));
  const workloads = snapshot.workloads();
  const subjects = await subjectsOf(
    snapshot,
    workloads.filter(({ deleting }) => !deleting),
  );
  const asked = new Set(
    subjects.filter((subject) => snapshot.isSelected(subject.workload) && isAskedFor(subject, query)),
  );
  const shown = new Set([...asked].map(({ workload }) => workload));
  const stagedIn = new Set(
    [...asked].filter(({ policy }) => policy.stage !== undefined).map(({ workload }) => workload.namespace),
  );
  const needed = subjects.filter(
    (subject) => asked.has(subject) || (subject.policy.stage !== undefined && stagedIn.has(subject.workload.namespace)),
  );
  const items: StatusItem[] = [];
  for (const finding of await survey(snapshot, needed))
    if (shown.has(finding.situation.workload)) items.push(await itemOf(client, finding));

  const inView = workloads.filter((workload) =>
    (query.workload ?? query.child) ? shown.has(workload) : snapshot.isSelected(workload),
  );
  const leftovers =
    (await findWaveLeftovers(snapshot, inView).catch(tolerate(403))) ??
    inView.filter((one) => snapshot.finalized.has(workloadKey(one))).map((workload) => ({ workload, owned: [] }));
  for (const { workload, owned } of leftovers) {
    const owns =
      owned.length > 0
        ? `, and owns ${listSome(owned.map((child) => childLabel(child, workload.namespace)))}, which would be deleted with it`
        : '';
    snapshot.notes.add(
      `Warning: ${workloadLabel(workload)} in ${workload.namespace} has old Wave's finalizer${owns}. Run: swell cleanup --only wave`,
    );
  }
  return { items, notes: snapshot.notes };
}

/** Why waiting is over: nothing if it is not, and an empty text if all is well. */
function outcomeOf(items: readonly StatusItem[], query: Query): string | undefined {
  const labels = (phase: StatusItem['phase']): string =>
    listSome(items.filter((item) => item.phase === phase).map(workloadLabel));
  if (labels('Failed')) return `${labels('Failed')} failed`;
  if (query.workload && labels(null)) return `swell does not manage ${labels(null)}`;
  if (items.some(({ phase }) => phase && phase !== 'Current' && phase !== 'Stale')) return undefined;
  return labels('Stale') && `${labels('Stale')} will not finish without help`;
}

async function waitFor(
  first: StatusItem[],
  again: () => Promise<StatusItem[]>,
  query: Query,
  timeout: number,
): Promise<{ items: StatusItem[]; failure: string }> {
  const giveUpAt = timeout > 0 ? Date.now() + timeout : Infinity;
  const said = new Map<string, string>();
  for (let items = first; ;) {
    for (const item of items) {
      const line = `${workloadLabel(item)}: ${item.phase ?? 'not managed'}: ${item.reason}`;
      if ((said.get(workloadKey(item)) ?? (item.phase === 'Current' ? line : '')) !== line) remark(line);
      said.set(workloadKey(item), line);
    }
    const failure = outcomeOf(items, query) ?? (Date.now() >= giveUpAt ? 'timed out' : undefined);
    if (failure !== undefined) return { items, failure };
    await sleep(Math.min(POLL_EVERY, giveUpAt - Date.now()));
    items = await again().catch((error: unknown) => {
      if (!hasStatus(error, 0, 429, 500, 502, 503, 504)) throw error;
      remark(messageOf(error));
      return items;
    });
  }
}

export async function run(argv: readonly string[]): Promise<number> {
  const { values, operands = [] } = parseCommandLine(usage, argv) ?? {};
  if (!values) return 0;
  const { kind, childKind, name } = parseTarget(operands);
  if (name !== undefined && kind && values['all-namespaces'])
    throw new UsageError('a workload cannot be named across all namespaces: use -n');
  if (values.timeout > 0 && !values.wait) throw new UsageError('--timeout needs --wait');
  const given = clusterSettings(values);
  const settings = { ...given, argoRollouts: given.argoRollouts || kind === 'Rollout' };
  const { client, namespace } = connect(values);
  const query: Query = {
    namespace: values['all-namespaces'] ? undefined : namespace,
    selector: values.selector,
    kind,
    workload: kind && name !== undefined ? { kind, namespace, name } : undefined,
    child: childKind && name !== undefined ? { kind: childKind, namespace, name } : undefined,
  };
  const lookOrFail = async (): ReturnType<typeof look> => {
    const seen = await look(client, settings, query);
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
        : `No workload has opted in${query.namespace ? ` in ${query.namespace}` : ''}.`,
    );
  else if (query.child) print(readerTree(query.child, items));
  else print(query.workload ? items.flatMap(workloadTree) : workloadTable(items, values['all-namespaces']));
  for (const item of items) for (const warning of item.warnings) remark(`Warning: ${workloadLabel(item)}: ${warning}`);
  if (failure) throw new Error(failure);
  return 0;
}
