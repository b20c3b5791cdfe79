import { fetchChildren } from '../../cluster/fetch-children.ts';
import { describeChanges, type ChildChange } from '../../core/decide/compare.ts';
import { decide } from '../../core/decide/decide.ts';
import type { Decision } from '../../core/decide/decision.ts';
import { isHeld } from '../../core/decide/hold.ts';
import { isPinned } from '../../core/decide/pinning.ts';
import {
  childId,
  childLabel,
  digestChild,
  valuesOf,
  type ChildId,
  type ChildName,
  type Children,
  type ChildState,
} from '../../core/model/child.ts';
import type { ChildObject } from '../../core/model/objects.ts';
import type { WorkloadName } from '../../core/model/workload.ts';
import { parsePins } from '../../core/state/pins.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { listSome, printable } from '../../lib/text.ts';
import { wholeSecond } from '../../lib/time.ts';
import { policyIfOptedIn, type Evaluation } from '../shared/evaluate.ts';
import type { ListedCluster } from '../shared/listed-cluster.ts';
import { afterApply, type GivenChild } from '../shared/manifests/children.ts';

const actions = ['release', 'roll', 'block', 'stale', 'none'] as const;

interface Item extends WorkloadName {
  action: (typeof actions)[number];
  /** 1 for those that roll at once; each later number waits for the one before. */
  order: number | null;
  stage: number | null;
  reason: string;
  children: (ChildName & { keys: string[] })[];
  warnings: string[];
}

/** Each edited child as it would be after `kubectl apply`. */
export async function applyEdits(
  cluster: ListedCluster,
  edits: ReadonlyMap<ChildId, GivenChild>,
  serverSide: boolean,
): Promise<Children> {
  const after = new Map<ChildId, ChildState>();
  for (const [id, edit] of edits) {
    if (!cluster.scope.watches(edit.namespace)) continue;
    const found = await fetchChildren(cluster.client, [edit], { reduce: (_kind, object) => object }).catch(
      (error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        cluster.notes.add(`You may not read ${childLabel(edit, '')}, so the file is taken for all that it will hold.`);
        return undefined;
      },
    );
    const live: ChildObject | undefined = found?.get(id);
    const digest = digestChild(edit.kind, afterApply(live, edit.object, serverSide));
    if (live?.immutable && digest.keys.identity() !== digestChild(edit.kind, live).keys.identity()) {
      throw new Error(
        `${id} is immutable, so the apply would be refused. Deleting it first would not reach the pods either, since a kubelet keeps the old content while any pod on its node uses that name: give the new content a new name`,
      );
    }
    const given = valuesOf(edit.kind, edit.object);
    const kept = digest.keys.names().filter((key) => !given.has(key));
    const hint = serverSide ? '' : ' If you apply on the server, pass --server-side.';
    if (kept.length > 0)
      cluster.notes.add(`${id} keeps ${listSome(kept)}, which the file lacks and no earlier apply set.${hint}`);
    const isNew = found !== undefined && !live;
    if (isNew)
      cluster.notes.add(
        `${childLabel(edit, edit.namespace)} does not exist in ${edit.namespace}, and would be created.`,
      );
    const now = wholeSecond(Date.now());
    after.set(id, { ...digest, createdAt: isNew ? now : 0, changedAt: now, unchangedSinceCreate: isNew });
  }
  return after;
}

/** What the edits alone change for a cluster, as if it had opted in and were current on the children as they are. */
function staleChanges({ situation }: Evaluation, children: Children): ChildChange[] {
  const policy = { ...policyIfOptedIn(situation.workload, situation.options), mayHold: false };
  const bare = { ...situation, policy, workload: { ...situation.workload, owned: { scheduler: '' } } };
  const owned = decide({ ...bare, carriedBy: 'create' }).change?.owned ?? bare.workload.owned;
  return decide({ ...bare, workload: { ...bare.workload, owned }, children, earlier: situation.children }).changes;
}

function actionFor(
  evaluation: Evaluation,
  after: Decision,
  children: Children,
): Pick<Item, 'action' | 'reason'> & { changes: ChildChange[] } {
  const { changes, change, phase, reason, wait } = after;
  const { workload, policy } = evaluation.situation;
  if (isHeld(workload.owned)) {
    return change?.action === 'release'
      ? { action: 'release', reason: 'all that it waits for would be there', changes }
      : { action: 'none', reason: `still held: ${reason}`, changes };
  }
  if (phase === 'Blocked') return { action: 'block', reason, changes };
  if (wait?.cause === 'rejected') return { action: 'none', reason: `it keeps its pins: ${wait.reason}`, changes };
  if (phase && (change?.action === 'roll' || wait)) {
    return { action: 'roll', reason: wait?.cause === 'settle' ? reason.replace(/; settling$/, '') : reason, changes };
  }
  const isOfInterest = ({ label }: ChildChange): boolean =>
    phase !== undefined && policy.references.some((one) => one.label === label && one.triggers.length > 0);
  const unfollowed = staleChanges(evaluation, children).filter((one) => !isOfInterest(one));
  if (unfollowed.length === 0) return { action: 'none', reason: 'nothing that restarts it would change', changes };
  return {
    action: 'stale',
    reason: `${describeChanges(unfollowed)}; ${phase ? 'it does not follow that' : reason}`,
    changes: unfollowed,
  };
}

export function predict(evaluation: Evaluation, edited: Children): Item {
  const { situation, decision } = evaluation;
  const { workload, policy } = situation;
  // A record that the controller is about to write, or one rewritten here under a key that this command has.
  const owned = decision.change?.action === 'record' ? decision.change.owned : workload.owned;
  const references = [...policy.references, ...policyIfOptedIn(workload, situation.options).references];
  const children = new Map(
    [...references, ...policy.snapshots].map(({ id }) => [
      id,
      edited.get(id) ?? situation.children.get(id) ?? 'unreadable',
    ]),
  );
  const after = decide({
    ...situation,
    workload: { ...workload, owned },
    children,
    earlier: situation.children,
    evidence: { pods: situation.evidence?.pods },
  });
  const { action, reason, changes } = actionFor(evaluation, after, children);
  const unpinned = changes
    .filter(({ label }) => !isPinned({ pins: parsePins(owned.pins) }, label))
    .map(({ label }) => label);
  const ifItFails =
    unpinned.length > 0
      ? `; no rollback, since ${printable(listSome(unpinned))} is not pinned`
      : '; pinned, so it is rolled back if it fails';
  const pinning = policy.pinned && policy.rollsBack ? ifItFails : '';
  return {
    kind: workload.kind,
    namespace: workload.namespace,
    name: workload.name,
    action,
    order: null,
    stage: policy.stage ?? null,
    reason: action === 'roll' && changes.length > 0 ? reason + pinning : reason,
    warnings: after.notices.filter((notice) => notice.reason === 'ImmutableReplaced').map(({ message }) => message),
    children: changes.flatMap(({ label, keys }) => {
      const child = references.find((reference) => reference.label === label);
      return child ? [{ kind: child.kind, namespace: child.namespace, name: child.name, keys }] : [];
    }),
  };
}

export function putInOrder(items: Item[]): void {
  // For each child in each namespace, the latest order in each stage.
  const orders = new Map<string, Map<number, number>>();
  for (const item of items.filter(({ action }) => action === 'roll').sort((a, b) => (a.stage ?? 0) - (b.stage ?? 0))) {
    const { stage } = item;
    const byStage = (stage === null ? [] : item.children).map((child) => {
      const scope = `${item.namespace} ${childId(child)}`;
      return orders.get(scope) ?? orders.set(scope, new Map()).get(scope) ?? new Map<number, number>();
    });
    const before = byStage.flatMap((stages) =>
      [...stages].filter(([other]) => other < (stage ?? 0)).map(([, order]) => order),
    );
    item.order = 1 + Math.max(0, ...before);
    for (const stages of byStage) stages.set(stage ?? 0, Math.max(item.order, stages.get(stage ?? 0) ?? 0));
  }
  items.sort((a, b) => actions.indexOf(a.action) - actions.indexOf(b.action) || (a.order ?? 0) - (b.order ?? 0));
}
