import { isDeepStrictEqual } from 'node:util';
import { fetchChildren } from '../../cluster/fetch-children.ts';
import {
  childLabel,
  digestChild,
  valuesOf,
  type ChildId,
  type ChildName,
  type Children,
  type ChildState,
} from '../../core/model/child.ts';
import { describeChanges, type ChildChange } from '../../core/decide/compare.ts';
import { decide } from '../../core/decide/decide.ts';
import type { Decision } from '../../core/decide/decision.ts';
import { isHeld } from '../../core/decide/hold.ts';
import type { ChildObject } from '../../core/model/objects.ts';
import { listSome } from '../../lib/text.ts';
import type { WorkloadName } from '../../core/model/workload.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { afterApply, type GivenChild } from '../shared/manifests/children.ts';
import { ClusterReader } from '../shared/cluster-reader.ts';
import { policyIfOptedIn } from '../shared/infer-options.ts';
import type { Evaluation } from '../shared/evaluate.ts';

const actions = ['release', 'roll', 'block', 'stale', 'none'] as const;

interface Item extends WorkloadName {
  action: (typeof actions)[number];
  /** 1 for those that roll at once; each later number waits for the one before. */
  order: number | null;
  stage: number | null;
  reason: string;
  children: (ChildName & { keys: string[] })[];
}

/** Each edited child as it would be after `kubectl apply`. */
export async function applyEdits(
  reader: ClusterReader,
  edits: ReadonlyMap<ChildId, GivenChild>,
  serverSide: boolean,
): Promise<Children> {
  const after = new Map<ChildId, ChildState>();
  for (const [id, edit] of edits) {
    if (!reader.scope.watches(edit.namespace)) continue;
    const found = await fetchChildren(reader.client, [edit], { reduce: (_kind, object) => object }).catch(
      (error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        reader.notes.add(`You may not read ${childLabel(edit, '')}, so the file is taken for all that it will hold.`);
        return undefined;
      },
    );
    const live: ChildObject | undefined = found?.get(id);
    const digest = digestChild(edit.kind, afterApply(live, edit.object, serverSide));
    if (live?.immutable && !isDeepStrictEqual(digest.keys, digestChild(edit.kind, live).keys)) {
      throw new Error(`${id} is immutable, so the apply would be refused`);
    }
    const given = valuesOf(edit.kind, edit.object);
    const kept = digest.keys.map(([key]) => key).filter((key) => !given.has(key));
    const hint = serverSide ? '' : ' If you apply on the server, pass --server-side.';
    if (kept.length > 0)
      reader.notes.add(`${id} keeps ${listSome(kept)}, which the file lacks and no earlier apply set.${hint}`);
    const isNew = found !== undefined && !live;
    if (isNew)
      reader.notes.add(
        `${childLabel(edit, edit.namespace)} does not exist in ${edit.namespace}, and would be created.`,
      );
    after.set(id, { ...digest, unchangedSinceCreate: isNew });
  }
  return after;
}

/** What the edits alone change for a reader, as if it had opted in and were current on the children as they are. */
function staleChanges({ situation }: Evaluation, children: Children): ChildChange[] {
  const policy = { ...policyIfOptedIn(situation), mayHold: false };
  const bare = { ...situation, policy, workload: { ...situation.workload, owned: { scheduler: '' } } };
  const owned = decide({ ...bare, carriedBy: 'create' }).change?.owned ?? bare.workload.owned;
  return decide({ ...bare, workload: { ...bare.workload, owned }, children, earlier: situation.children }).changes;
}

function verdictOf(
  evaluation: Evaluation,
  after: Decision,
  children: Children,
): Pick<Item, 'action' | 'reason'> & { changes: ChildChange[] } {
  const { changes, change, phase, reason, wait } = after;
  const { workload, policy } = evaluation.situation;
  if (isHeld(workload.owned)) {
    return change
      ? { action: 'release', reason: 'all that it waits for would be there', changes }
      : { action: 'none', reason: `still held: ${reason}`, changes };
  }
  if (phase === 'Blocked') return { action: 'block', reason, changes };
  if (change?.action === 'roll' || wait) {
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
  const references = [...policy.references, ...policyIfOptedIn(situation).references];
  const children = new Map(
    references.map(({ id }) => [id, edited.get(id) ?? situation.children.get(id) ?? 'unreadable']),
  );
  const after = decide({
    ...situation,
    workload: { ...workload, owned },
    children,
    earlier: situation.children,
    waveHash: undefined,
  });
  const { action, reason, changes } = verdictOf(evaluation, after, children);
  return {
    kind: workload.kind,
    namespace: workload.namespace,
    name: workload.name,
    action,
    order: null,
    stage: policy.stage ?? null,
    reason,
    children: changes.flatMap(({ label, keys }) => {
      const child = references.find((reference) => reference.label === label);
      return child ? [{ kind: child.kind, namespace: child.namespace, name: child.name, keys }] : [];
    }),
  };
}

export function putInOrder(items: Item[]): void {
  const rolling = items.filter(({ action }) => action === 'roll').sort((a, b) => (a.stage ?? 0) - (b.stage ?? 0));
  const labelsOf = (item: Item): string[] => item.children.map((child) => childLabel(child, ''));
  const staged = rolling.filter(({ stage }) => stage !== null);
  for (const item of rolling) {
    const precedes = (other: Item): boolean =>
      other.namespace === item.namespace &&
      (other.stage ?? 0) < (item.stage ?? -Infinity) &&
      labelsOf(other).some((label) => labelsOf(item).includes(label));
    item.order = 1 + staged.filter(precedes).reduce((most, { order }) => Math.max(most, order ?? 0), 0);
  }
  items.sort((a, b) => actions.indexOf(a.action) - actions.indexOf(b.action) || (a.order ?? 0) - (b.order ?? 0));
}
