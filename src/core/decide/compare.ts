import { listSome, printable } from '../../lib/text.ts';
import { parseChildKind, type ChildDigest, type ChildName } from '../model/child.ts';
import { MAX_CHILDREN } from '../policy/policy.ts';
import { selectKeys, type ResolvedReference } from '../policy/resolved-references.ts';
import { fingerprint, shorten } from '../state/fingerprint.ts';
import { currentKey, findKey, type HashKey } from '../state/hash-keys.ts';
import { formatEntry, type ConfigRecord, type RecordEntry } from '../state/record.ts';
import type { Situation } from './decision.ts';

export interface ChildChange {
  label: string;
  /** `added`: the workload did not refer to it before. */
  how: 'changed' | 'created' | 'deleted' | 'added';
  /** Empty when they are not known. */
  keys: string[];
  /** The two entries, as a record writes them. */
  was?: string;
  is: string;
}

export interface Comparison {
  /** The differences that call for a rollout. */
  changes: ChildChange[];
  /** The record's children if the workload does not roll: with all the news that needs no rollout. */
  standing: Map<string, RecordEntry>;
  /** The record's children if it does. */
  next: Map<string, RecordEntry>;
  /** Some fingerprint was made under a key that swell does not have. */
  unknownKey: boolean;
}

/** `unknown`: the recorded entry stays. `same` and `other-key`: the live one replaces it, with no rollout. */
type Difference = 'unknown' | 'same' | 'other-key' | ChildChange['how'];

function hasPrint(
  child: ChildName,
  keys: ChildDigest['keys'],
  was: RecordEntry,
  hashKeys: readonly HashKey[],
): boolean {
  const key = was.state === 'content' && findKey(hashKeys, was.keyId);
  return Boolean(key && shorten(fingerprint(child, keys, key)) === was.print);
}

/** The most important rule: what it means that a child is now `is`, where the record says `was`. */
function difference(
  resolved: ResolvedReference,
  was: RecordEntry | undefined,
  hashKeys: readonly HashKey[],
): Difference {
  const { reference, child, keys, entry: is, missing, ignoresCreateAndDelete } = resolved;
  if (!is || (is.state === 'absent' && ignoresCreateAndDelete)) return 'unknown';
  if (is.state === 'ignored' || was?.state === 'ignored') return 'same';
  if (!was) return ignoresCreateAndDelete ? 'same' : 'added';
  if (was.state !== 'content') {
    // No pod can have started without a required child, so all of them started on its first content.
    const awaited = reference.needs.length > 0 && typeof child === 'object' && child.unchangedSinceCreate;
    return is.state === 'absent' || ignoresCreateAndDelete || awaited ? 'same' : 'created';
  }
  if (!missing && !findKey(hashKeys, was.keyId)) return 'other-key';
  if (is.state !== 'content' || !keys || typeof child === 'string') return 'deleted';
  if (is.print === was.print) return 'same';
  // If a wider choice of keys is unchanged then so is this one, so starting to read less restarts nothing.
  const choices = new Set([keys, selectKeys(reference, child, []), child.keys]);
  return [...choices].some((choice) => hasPrint(reference, choice, was, hashKeys)) ? 'same' : 'changed';
}

function differingKeys(before: ChildDigest['keys'], after: ChildDigest['keys']): string[] {
  const [a, b] = [new Map(before), new Map(after)];
  return [...new Set([...a.keys(), ...b.keys()])].filter((key) => a.get(key) !== b.get(key)).sort();
}

export function compare(
  record: ConfigRecord | undefined,
  resolved: readonly ResolvedReference[],
  { policy, options: { hashKeys }, earlier }: Situation,
): Comparison {
  const result: Comparison = { changes: [], standing: new Map(), next: new Map(), unknownKey: false };
  const note = (label: string, standing: RecordEntry | undefined, next = standing): void => {
    if (standing) result.standing.set(label, standing);
    if (next) result.next.set(label, next);
  };
  const format = (entry: RecordEntry): string => formatEntry(entry, currentKey(hashKeys).id);

  for (const one of resolved) {
    const { reference, entry: is } = one;
    const { label } = reference;
    const was = record?.children.get(label);
    const how = difference(one, was, hashKeys);
    result.unknownKey ||= how === 'other-key';
    if (!is || how === 'unknown') note(label, was);
    else if (!record || how === 'same' || how === 'other-key') note(label, is);
    else {
      note(label, was, is);
      const before = earlier?.get(reference.id);
      const read = typeof before === 'object' && selectKeys(reference, before);
      const keys =
        was && read && one.keys && hasPrint(reference, read, was, hashKeys) ? differingKeys(read, one.keys) : [];
      result.changes.push({ label, how, keys, was: was && format(was), is: format(is) });
    }
  }

  // A child that a pattern matched stays on record when it vanishes, so that coming back different is a change.
  for (const [label, was] of record?.children ?? []) {
    if (result.next.has(label) || result.next.size >= MAX_CHILDREN) continue;
    const [word = '', name = '', foreign] = label.split('/');
    const kind = parseChildKind(word);
    if (kind && foreign === undefined && policy.patterns[kind]?.(name)) note(label, was);
  }
  return result;
}

export function describeChanges(changes: readonly ChildChange[]): string {
  const verbs = { changed: 'changed', created: 'was created', deleted: 'was deleted', added: 'is newly referenced' };
  const phrases = changes.map(({ label, how, keys }) => {
    const which = keys.length > 0 ? ` (${keys.length > 1 ? 'keys' : 'key'} ${listSome(keys)})` : '';
    return `${label} ${verbs[how]}${which}`;
  });
  return printable(listSome(phrases));
}
