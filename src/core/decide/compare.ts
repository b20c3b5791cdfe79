import { listSome, printable } from '../../lib/text.ts';
import { wholeSecond } from '../../lib/time.ts';
import { parseChildKind, PROVIDER_CLASS, type ChildDigest, type ChildState } from '../workload/child.ts';
import { Annotation } from '../workload/names.ts';
import { hasPods } from '../workload/progress.ts';
import { MAX_CHILDREN } from '../policy/policy.ts';
import type { Reference } from '../policy/references.ts';
import { findMissing, needsGrant, selectKeys, type ResolvedReference } from '../content/resolved-references.ts';
import { currentKey, keyFor } from '../policy/hash-keys.ts';
import type { Moment } from '../state/moment.ts';
import { ABSENT, contentEntry, formatEntry, withNotes, type ChildNotes, type RecordEntry } from '../state/record.ts';
import type { Inputs } from './context.ts';
import { differenceOf, hasPrint, matchesUnfiltered, type ChangeKind } from './difference.ts';
import { lastChange } from './evidence.ts';

export interface ChildChange {
  label: string;
  /** `added`: the workload did not refer to it before. */
  how: ChangeKind;
  /** Empty when they are not known. */
  keys: string[];
  /** It is a Secret of another namespace, for which losing its grant looks the same as being deleted. */
  needsGrant?: boolean;
  /** The field manager that wrote it, if that is known. */
  by?: string;
  /** The two entries, as a record writes them. */
  was?: string;
  is: string;
  /** Set if a container that starts now gets other content than the template stands for: since when, at the latest. */
  liveSince?: Moment;
  /** The containers that can start on that content. Unset for all. */
  containers?: string[];
  /** A kubelet may go on giving pods the content that it has cached. */
  replacesImmutable?: boolean;
}

export interface Comparison {
  /** The differences that call for a rollout. */
  changes: ChildChange[];
  /** The record's children if the workload does not roll: with all the news that needs no rollout. */
  standing: Map<string, RecordEntry>;
  /** The record's children if it does. */
  next: Map<string, RecordEntry>;
  /** Children that changed and changed back during an exclusion that has now ended, each with when that began. */
  revertedUnseen: Map<string, number>;
  /** Some fingerprint was made under a key that swell does not have. */
  unknownKey: boolean;
}

/** The child as the template has it, if that is known. */
export function contentBefore({ frozen, earlier }: Inputs, { id, label }: Reference): ChildState | undefined {
  return frozen.get(label) ?? earlier?.get(id);
}

function changedKeys(inputs: Inputs, { reference, keys }: ResolvedReference, was: RecordEntry | undefined): string[] {
  const before = contentBefore(inputs, reference);
  if (!was || !keys || typeof before !== 'object') return [];
  const read = selectKeys(reference, before);
  return hasPrint(inputs, reference, before, read, was) ? keys.differingFrom(read) : [];
}

/** The containers that read a changed key and lack nothing that they need of the child. Unset if the template does not say. */
function containersGetting({ reference, child }: ResolvedReference, changed: readonly string[]): string[] | undefined {
  const uses = reference.triggers.map(({ via }) => via);
  if (uses.some((via) => !via?.containers.length)) return undefined;
  const stuck = new Set(
    reference.needs
      .filter((need) => findMissing({ ...reference, needs: [need] }, child))
      .flatMap(({ containers }) => containers),
  );
  const readers = uses.filter(
    (via) => changed.length === 0 || (via?.keys?.some((key) => changed.includes(key)) ?? true),
  );
  return [...new Set(readers.flatMap((via) => via?.containers ?? []))].filter((name) => !stuck.has(name));
}

/** The entry for pods that start now. */
function liveEntry(
  { options, workload, isCachedByKubelets }: Inputs,
  { reference, child, pinned, emptyMounts }: ResolvedReference,
  is: RecordEntry,
  was?: RecordEntry,
): RecordEntry {
  const isFiltered =
    (is.state === 'ignored' || reference.excludedKeys.length > 0) && reference.triggers.length > 0 && !reference.unread;
  const whole = (digest: ChildDigest): RecordEntry =>
    contentEntry(reference, selectKeys(reference, digest, { unfiltered: true }), keyFor(options, digest));
  // A kubelet forgets what it has cached once no pod on its node names the child.
  const { progress } = workload;
  const mayBeCached = !pinned && (progress.state === 'unobserved' || hasPods(progress));
  const cached = mayBeCached ? was?.notes : undefined;
  const isShared =
    mayBeCached &&
    hasPods(progress) &&
    reference.triggers.some(({ via }) => via) &&
    isCachedByKubelets?.(reference.id) === true;
  const isImmutable = !pinned && typeof child === 'object' && child.immutable === true;
  return withNotes(is, {
    unfiltered: !isFiltered || child === 'unreadable' ? undefined : typeof child === 'string' ? ABSENT : whole(child),
    immutable: reference.triggers.some(({ via }) => via) && (isImmutable || cached?.immutable),
    replaced: isShared || cached?.replaced,
    excluded:
      is.state === 'content' && reference.excludedKeys.length > 0 ? reference.excludedKeys.toSorted() : undefined,
    lacks: emptyMounts,
  });
}

/** What the running pods were given of a child that is excluded, in whole or in part. */
function exclusionNotes(
  inputs: Inputs,
  one: ResolvedReference,
  live: RecordEntry,
  was: RecordEntry | undefined,
): ChildNotes {
  if (!live.notes?.unfiltered || !was) return {};
  const given = was.notes?.unfiltered ?? (was.state === 'ignored' ? undefined : { ...was, notes: undefined });
  const { differsSince, noticedAt } = was.notes ?? {};
  if (given && matchesUnfiltered(inputs, one, given)) return { differsSince, noticedAt };
  // An entry of the first release may have left keys out, and then says nothing of them.
  if (!was.notes?.unfiltered && (!given || live.state !== 'ignored')) return { unfiltered: undefined };
  return {
    unfiltered: given,
    differsSince: differsSince ?? lastChange(one.child, inputs.now).time,
    noticedAt: noticedAt ?? (wholeSecond(inputs.now) || undefined),
  };
}

export function compare(inputs: Inputs): Comparison {
  const { record, resolved, policy, options, workload, now } = inputs;
  const result: Comparison = {
    changes: [],
    standing: new Map(),
    next: new Map(),
    revertedUnseen: new Map(),
    unknownKey: false,
  };
  const note = (label: string, standing: RecordEntry | undefined, next = standing): void => {
    if (standing) result.standing.set(label, standing);
    if (next) result.next.set(label, next);
  };
  const format = (entry: RecordEntry): string => formatEntry(entry, currentKey(options.hashKeys).id);

  for (const one of resolved) {
    const { label } = one.reference;
    const was = record?.children.get(label);
    const how = differenceOf(inputs, one, was);
    if (!one.entry || how === 'unknown') {
      note(label, was);
      continue;
    }
    const live = liveEntry(inputs, one, one.entry, was);
    if (how === 'same' || how === 'assumed' || how === 'other-key') {
      result.unknownKey ||= how === 'other-key';
      const assumed =
        how !== 'same' || (was?.notes?.assumed === true && (was.state !== 'absent' || live.state !== 'content'));
      note(label, withNotes(live, { ...exclusionNotes(inputs, one, live, was), assumed }), live);
      if (
        was?.notes?.differsSince !== undefined &&
        !live.notes?.unfiltered &&
        was.notes.unfiltered &&
        matchesUnfiltered(inputs, one, was.notes.unfiltered)
      )
        result.revertedUnseen.set(label, was.notes.differsSince);
      continue;
    }
    const replacesImmutable = was?.notes?.immutable === true && !one.missing && !one.pinned;
    note(label, was, withNotes(live, replacesImmutable ? { [workload.overlaps ? 'replaced' : 'assumed']: true } : {}));
    const keys = changedKeys(inputs, one, was);
    const containers = containersGetting(one, keys);
    const cannotStart = containers?.length === 0 || (one.missing !== undefined && !containers);
    // A deletion leaves no time behind, and under load this decision may come seconds after it.
    const goneSince = inputs.goneSince?.(one.reference.id);
    // A rotation cannot be reverted, and the pods that start after it are the ones that are right.
    const liveSince =
      how === 'added' || cannotStart || one.reference.kind === PROVIDER_CLASS
        ? undefined
        : lastChange(one.child, goneSince ?? now);
    result.changes.push({
      label,
      how,
      keys,
      containers,
      needsGrant: needsGrant(workload.namespace, one.reference, options),
      by: typeof one.child === 'object' ? one.child.changedBy : undefined,
      was: was && format(was),
      is: format(live),
      liveSince,
      replacesImmutable,
    });
  }

  // A child that a pattern matched stays on record when it vanishes, so that coming back different is a change.
  for (const [label, was] of record?.children ?? []) {
    if (result.next.has(label) || result.next.size >= MAX_CHILDREN) continue;
    const [word = '', name = '', foreign] = label.split('/');
    const kind = parseChildKind(word);
    if (!kind || foreign !== undefined || !policy.patterns[kind]?.(name)) continue;
    note(label, was, options.reloadOnDelete ? ABSENT : was);
    if (options.reloadOnDelete && was.state === 'content')
      result.changes.push({ label, how: 'deleted', keys: [], was: format(was), is: format(ABSENT) });
  }
  return result;
}

export function describeChanges(changes: readonly ChildChange[]): string {
  const verbs = { changed: 'changed', created: 'was created', deleted: 'was deleted', added: 'is newly referenced' };
  const phrases = changes.map(({ label, how, keys, needsGrant: isShared }) => {
    if (isShared && how === 'deleted')
      return `${label} is gone, or its ${Annotation.shareWith} no longer lists this namespace`;
    const which = keys.length > 0 ? ` (${keys.length > 1 ? 'keys' : 'key'} ${listSome(keys)})` : '';
    return `${label} ${verbs[how]}${which}`;
  });
  return printable(listSome(phrases));
}
