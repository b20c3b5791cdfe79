import { childKinds, type ChildDigest, type Children } from '../model/child.ts';
import { fingerprint, shorten } from '../state/fingerprint.ts';
import { currentKey, findKey, type HashKey } from '../state/hash-keys.ts';
import { MAX_CHILDREN, type Policy } from '../policy/policy.ts';
import { selectKeys, type ResolvedReference } from '../policy/resolved-references.ts';
import { ABSENT, IGNORED, type ConfigRecord } from '../state/record.ts';
import { listSome, printable } from '../../lib/text.ts';

export interface ChildChange {
  label: string;
  /** `added`: the workload did not refer to it before. */
  how: 'changed' | 'created' | 'deleted' | 'added';
  /** Empty when they are not known. */
  keys: string[];
  was?: string;
  is: string;
}

export interface Comparison {
  /** The differences that call for a rollout. */
  changes: ChildChange[];
  /** The record's children if the workload does not roll: with all the news that needs no rollout. */
  standing: Map<string, string>;
  /** The record's children if it does. */
  next: Map<string, string>;
  /** Some fingerprint was made under a key that swell does not have. */
  unknownKey: boolean;
}

function differingKeys(before: ChildDigest['keys'], after: ChildDigest['keys']): string[] {
  const [a, b] = [new Map(before), new Map(after)];
  return [...new Set([...a.keys(), ...b.keys()])].filter((key) => a.get(key) !== b.get(key)).sort();
}

/** Whether the recorded fingerprint still describes the keys read. */
function stillHolds({ reference, child, keys }: ResolvedReference, print: string, key: HashKey): boolean {
  if (!keys || typeof child === 'string') return false;
  // If a wider choice of keys is unchanged then so is this one, so starting to read less restarts nothing.
  const choices = new Set([keys, selectKeys(reference, child, []), child.keys]);
  return [...choices].some((choice) => shorten(fingerprint(reference, choice, key)) === print);
}

function changedKeys(
  { reference, keys }: ResolvedReference,
  print: string,
  key: HashKey,
  earlier?: Children,
): string[] {
  const before = earlier?.get(reference.id);
  if (!keys || typeof before !== 'object') return [];
  const read = selectKeys(reference, before);
  return shorten(fingerprint(reference, read, key)) === print ? differingKeys(read, keys) : [];
}

/** `earlier` holds the children as they were when the record last matched; it only serves to name keys. */
export function compare(
  record: ConfigRecord | undefined,
  resolved: readonly ResolvedReference[],
  policy: Policy,
  hashKeys: readonly HashKey[],
  earlier?: Children,
): Comparison {
  const result: Comparison = { changes: [], standing: new Map(), next: new Map(), unknownKey: false };
  const current = currentKey(hashKeys);
  const recorded = (label: string): { print: string; keyId: string; entry: string } | undefined => {
    const [print, keyId = record?.keyId ?? ''] = record?.children.get(label)?.split('@') ?? [];
    if (print === undefined) return undefined;
    const portable = print === ABSENT || print === IGNORED || keyId === current.id;
    return { print, keyId: portable ? current.id : keyId, entry: portable ? print : `${print}@${keyId}` };
  };
  const settle = (label: string, entry: string | undefined): void => {
    if (entry === undefined) return;
    result.standing.set(label, entry);
    result.next.set(label, entry);
  };

  for (const reading of resolved) {
    const { reference, child, ignoresCreateAndDelete, missing, entry } = reading;
    const { label } = reference;
    const was = recorded(label);
    const key = was && findKey(hashKeys, was.keyId);
    const nothingRecorded = !was || was.print === ABSENT;

    if (entry === undefined || (ignoresCreateAndDelete && entry === ABSENT)) settle(label, was?.entry);
    else if (!record || entry === was?.entry || entry === IGNORED || was?.print === IGNORED) settle(label, entry);
    else if (ignoresCreateAndDelete && nothingRecorded) settle(label, entry);
    else if (was && !key && !missing) {
      result.unknownKey = true;
      settle(label, entry);
    } else if (was && key && stillHolds(reading, was.print, key)) settle(label, entry);
    // No pod can have started without it, so all of them started on this content.
    else if (
      was?.print === ABSENT &&
      reference.needs.length > 0 &&
      typeof child === 'object' &&
      child.unchangedSinceCreate
    ) {
      settle(label, entry);
    } else {
      result.next.set(label, entry);
      if (was) result.standing.set(label, was.entry);
      const how = !was ? 'added' : was.print === ABSENT ? 'created' : entry === ABSENT ? 'deleted' : 'changed';
      const keys = was && key ? changedKeys(reading, was.print, key, earlier) : [];
      result.changes.push({ label, how, keys, was: was?.entry, is: entry });
    }
  }

  // A child that a pattern matched stays on record when it vanishes, so that coming back different is a change.
  for (const label of record?.children.keys() ?? []) {
    if (result.next.has(label) || result.next.size >= MAX_CHILDREN) continue;
    const [word, name = '', foreign] = label.split('/');
    const kind = childKinds.find((one) => one.toLowerCase() === word);
    if (kind && foreign === undefined && policy.patterns[kind]?.(name)) settle(label, recorded(label)?.entry);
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
