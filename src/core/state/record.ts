import { hash } from 'node:crypto';
import { asMap, asObject, asObjects, asString, asStrings, parseJsonObject } from '../../lib/json.ts';
import { formatTime, parseTime } from '../../lib/time.ts';
import { byFirst, type ChildName } from '../workload/child.ts';
import type { KeyDigests } from '../workload/key-digests.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import { fingerprint, shorten } from '../content/fingerprint.ts';
import { NO_KEY, type HashKey } from '../policy/hash-keys.ts';
import { formatMoment, parseMoment, type Moment } from './moment.ts';

const FORMAT_VERSION = 1;

/** What a record says of one child. `ignored`: it restarts nothing. */
export type RecordEntry = ({ state: 'absent' | 'ignored' } | { state: 'content'; print: string; keyId: string }) & {
  notes?: ChildNotes;
};

/** What else is known of what the pods got from a child. */
export interface ChildNotes {
  /** Nothing shows that the pods started on this content. */
  assumed?: boolean;
  /** With an exclusion in force: the entry as it was when the pods started, with nothing excluded. */
  unfiltered?: RecordEntry;
  /** When the live content first differed from that. */
  differsSince?: number;
  /** When swell first saw that. Removing a key leaves no time of its own, so only later pods are sure to have the change. */
  noticedAt?: number;
  /** The keys that the entry leaves out. */
  excluded?: string[];
  /** Keys that a `subPath` names, and that the pods started without. */
  lacks?: string[];
  /** A kubelet may have cached it for good. */
  immutable?: boolean;
  /** It was immutable and has been replaced, so new pods may have been given the cached content. */
  replaced?: boolean;
}

export const ABSENT: RecordEntry = { state: 'absent' };
export const IGNORED: RecordEntry = { state: 'ignored' };

/** A stamp that the template had before, so that going back to its content brings the same template back. */
export interface EarlierStamp {
  content: string;
  stamp?: string;
  /** When other content went live. A container of that template that started later did not get this content. */
  until?: Moment;
  /** No pod of an older template was left then, so its own pods may outlast any number of failed rollouts. */
  wasWhole?: boolean;
  /** By label. They still hold for those of its pods that survive. */
  notes?: ReadonlyMap<string, ChildNotes>;
}

/** What a pod template stands for. */
export interface ConfigRecord {
  stamp?: string;
  keyId: string;
  /** By label. */
  children: ReadonlyMap<string, RecordEntry>;
  earlier: readonly EarlierStamp[];
  /** Which of the opt-in and `swell/pin` it has from its Namespace. That counts for whoever cannot read Namespaces. */
  inherited?: readonly string[];
}

export function contentEntry(child: ChildName, keys: KeyDigests, key: HashKey): RecordEntry {
  return { state: 'content', print: shorten(fingerprint(child, keys, key)), keyId: key.id };
}

/** Names the content of all children together. */
export function contentId(children: ConfigRecord['children']): string {
  const prints = [...children.values()].flatMap((entry) => (entry.state === 'content' ? entry.print : []));
  return shorten(hash('sha256', prints.sort().join()));
}

export function withNotes(entry: RecordEntry, notes: ChildNotes | undefined): RecordEntry {
  const kept = Object.entries<unknown>({ ...entry.notes, ...notes }).filter(
    ([, value]) => value !== undefined && value !== false,
  );
  return kept.length > 0 || entry.notes
    ? { ...entry, notes: kept.length > 0 ? Object.fromEntries(kept) : undefined }
    : entry;
}

export function parseEntry(text: unknown, recordKeyId: string): RecordEntry | undefined {
  if (text === 'absent' || text === 'ignored') return { state: text };
  const [, print, keyId = recordKeyId] = /^([0-9a-f]{16})(?:@(\w+))?$/.exec(asString(text) ?? '') ?? [];
  return print === undefined ? undefined : { state: 'content', print, keyId };
}

/** The key is left out if it is the one that the record names. */
export function formatEntry(entry: RecordEntry, recordKeyId?: string): string {
  if (entry.state !== 'content') return entry.state;
  return entry.keyId === recordKeyId ? entry.print : `${entry.print}@${entry.keyId}`;
}

function parseNotes(json: Record<string, unknown>, keyId: string): ChildNotes {
  return {
    assumed: json.assumed === true,
    unfiltered: parseEntry(json.unfiltered, keyId),
    differsSince: parseTime(json.differsSince),
    noticedAt: parseTime(json.noticedAt),
    excluded: json.excluded === undefined ? undefined : asStrings(json.excluded),
    lacks: json.lacks === undefined ? undefined : asStrings(json.lacks),
    immutable: json.immutable === true,
    replaced: json.replaced === true,
  };
}

function formatNotes(
  byLabel: Iterable<readonly [string, ChildNotes | undefined]>,
  keyId: string,
): Record<string, object> {
  const format = ({
    assumed,
    unfiltered,
    differsSince,
    noticedAt,
    excluded,
    lacks,
    immutable,
    replaced,
  }: ChildNotes): object => ({
    assumed: assumed === true || undefined,
    unfiltered: unfiltered && formatEntry(unfiltered, keyId),
    differsSince: formatTime(differsSince),
    noticedAt: formatTime(noticedAt),
    excluded,
    lacks,
    immutable: immutable === true || undefined,
    replaced: replaced === true || undefined,
  });
  return Object.fromEntries([...byLabel].flatMap(([label, notes]) => (notes ? [[label, format(notes)]] : [])));
}

/** Nothing if it is damaged. It may belong to another stamp than the template's. */
export function parseRecord(text: string | undefined): ConfigRecord | 'newer' | undefined {
  const json = parseJsonObject(text);
  if (typeof json?.v === 'number' && json.v > FORMAT_VERSION) return 'newer';
  const entries = asObject(json?.children);
  const keyId = asString(json?.key ?? NO_KEY.id);
  const stamp = asString(json?.stamp);
  if (json?.v !== FORMAT_VERSION || !entries || json.stamp !== stamp || keyId === undefined) return undefined;
  const notes = asMap(json.notes, asObject);
  // The first release wrote no notes, and wrote a record without a stamp when it took the pods for current.
  const adopted = stamp === undefined && json.notes === undefined;
  const children = new Map<string, RecordEntry>();
  for (const [label, value] of Object.entries(entries)) {
    const entry = parseEntry(value, keyId);
    if (!entry) return undefined;
    const noted = adopted ? { assumed: entry.state !== 'ignored' } : notes.get(label);
    children.set(label, noted ? withNotes(entry, parseNotes(noted, keyId)) : entry);
  }
  const earlier = asObjects(json.earlier).map((one) => ({
    content: asString(one.content) ?? '',
    stamp: asString(one.stamp),
    until: parseMoment(one.until),
    wasWhole: one.wasWhole === true || undefined,
    notes: asMap(one.notes, (notes) => parseNotes(asObject(notes) ?? {}, keyId)),
  }));
  return { stamp, keyId, children, earlier, inherited: asStrings(json.inherited) };
}

/** The record, if it can be trusted: it is whole, and was written with the stamp that the template has now. */
export function readRecord({ record, stamp }: OwnedFields): ConfigRecord | 'newer' | undefined {
  const parsed = parseRecord(record);
  return typeof parsed === 'object' && parsed.stamp !== stamp ? undefined : parsed;
}

export function writeRecord({ stamp, keyId, children, earlier, inherited }: ConfigRecord): string {
  const sorted = [...children].sort(byFirst);
  const notes = formatNotes(
    sorted.map(([label, entry]) => [label, entry.notes]),
    keyId,
  );
  return JSON.stringify({
    v: FORMAT_VERSION,
    stamp,
    key: keyId === NO_KEY.id ? undefined : keyId,
    children: Object.fromEntries(sorted.map(([label, entry]) => [label, formatEntry(entry, keyId)])),
    notes: Object.keys(notes).length > 0 || stamp === undefined ? notes : undefined,
    earlier:
      earlier.length > 0
        ? earlier.map((one) => ({
            content: one.content,
            stamp: one.stamp,
            until: formatMoment(one.until),
            wasWhole: one.wasWhole,
            notes: one.notes?.size ? formatNotes(one.notes, keyId) : undefined,
          }))
        : undefined,
    inherited: inherited?.length ? inherited : undefined,
  });
}
