import { asObject, parseJsonObject } from '../../lib/json.ts';
import { byFirst, type ChildDigest, type ChildName } from '../model/child.ts';
import type { OwnedFields } from '../model/owned-fields.ts';
import { fingerprint, shorten } from './fingerprint.ts';
import { NO_KEY, type HashKey } from './hash-keys.ts';

const FORMAT_VERSION = 1;

/** What a record says of one child. `ignored`: it restarts nothing, so its content is of no interest. */
export type RecordEntry = { state: 'absent' | 'ignored' } | { state: 'content'; print: string; keyId: string };

export const ABSENT: RecordEntry = { state: 'absent' };
export const IGNORED: RecordEntry = { state: 'ignored' };

/** What the current pod template stands for. */
export interface ConfigRecord {
  stamp?: string;
  keyId: string;
  /** By label. */
  children: ReadonlyMap<string, RecordEntry>;
}

export function contentEntry(child: ChildName, keys: ChildDigest['keys'], key: HashKey): RecordEntry {
  return { state: 'content', print: shorten(fingerprint(child, keys, key)), keyId: key.id };
}

function parseEntry(text: unknown, recordKeyId: string): RecordEntry | undefined {
  if (text === 'absent' || text === 'ignored') return { state: text };
  const [, print, keyId = recordKeyId] = (typeof text === 'string' && /^([0-9a-f]{16})(?:@(\w+))?$/.exec(text)) || [];
  return print === undefined ? undefined : { state: 'content', print, keyId };
}

/** The key is left out if it is the one that the record names. */
export function formatEntry(entry: RecordEntry, recordKeyId?: string): string {
  if (entry.state !== 'content') return entry.state;
  return entry.keyId === recordKeyId ? entry.print : `${entry.print}@${entry.keyId}`;
}

/** The record, if it can be trusted: it is whole, and was written with the stamp that the template has now. */
export function readRecord({ record, stamp }: OwnedFields): ConfigRecord | 'newer' | undefined {
  const json = parseJsonObject(record);
  if (typeof json?.v === 'number' && json.v > FORMAT_VERSION) return 'newer';
  const children = asObject(json?.children);
  const keyId = json?.key ?? NO_KEY.id;
  if (json?.v !== FORMAT_VERSION || !children || json.stamp !== stamp || typeof keyId !== 'string') return undefined;
  const entries = new Map<string, RecordEntry>();
  for (const [label, text] of Object.entries(children)) {
    const entry = parseEntry(text, keyId);
    if (!entry) return undefined;
    entries.set(label, entry);
  }
  return { stamp, keyId, children: entries };
}

export function writeRecord({ stamp, keyId, children }: ConfigRecord): string {
  return JSON.stringify({
    v: FORMAT_VERSION,
    stamp,
    key: keyId === NO_KEY.id ? undefined : keyId,
    children: Object.fromEntries(
      [...children].sort(byFirst).map(([label, entry]) => [label, formatEntry(entry, keyId)]),
    ),
  });
}
