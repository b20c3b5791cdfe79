// `swell/config`: what the template stands for, what it stood for before, and what is stable.
import { asMap, asObject, asObjects, asString, asStrings, parseJsonObject } from '../../lib/json.ts';
import { formatTime, parseTime } from '../../lib/time.ts';
import { entryId, withNotes, type ChildNotes, type Content, type Entry } from '../content/entry.ts';
import { momentId, type Moment } from '../content/moment.ts';
import { parsePins, samePins, writePins, type Pins } from '../content/pins.ts';
import { NO_KEY } from '../policy/hash-keys.ts';
import type { Revision, State } from '../rollout/state.ts';
import { byFirst } from '../workload/child.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';

const FORMAT_VERSION = 1;

export interface ConfigRecord extends Pick<State, 'earlier' | 'inherited'> {
  stamp?: string;
  /** The hash key of all entries that name none. */
  keyId: string;
  content: Content;
  /** `true` for the template's own revision. */
  stable?: Revision | true;
}

export function parseMoment(value: unknown): Moment | undefined {
  const [text, version] = asString(value)?.split(' ') ?? [];
  const time = parseTime(text);
  return time === undefined ? undefined : { time, version: Number(version) || undefined };
}

export function parseRevision(value: unknown): Revision | undefined {
  const json = asObject(value);
  const pins = parsePins(asString(json?.pins));
  return pins.size > 0 ? { stamp: asString(json?.stamp), pins } : undefined;
}

function parseEntry(text: unknown, recordKeyId: string): Entry | undefined {
  if (text === 'absent' || text === 'ignored') return { state: text };
  const [, print, keyId = recordKeyId] = /^([0-9a-f]{16})(?:@(\w+))?$/.exec(asString(text) ?? '') ?? [];
  return print === undefined ? undefined : { state: 'content', print, keyId };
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
  const format = (notes: ChildNotes): object => ({
    assumed: notes.assumed === true || undefined,
    unfiltered: notes.unfiltered && entryId(notes.unfiltered, keyId),
    differsSince: formatTime(notes.differsSince),
    noticedAt: formatTime(notes.noticedAt),
    excluded: notes.excluded,
    lacks: notes.lacks,
    immutable: notes.immutable === true || undefined,
    replaced: notes.replaced === true || undefined,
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
  const content = new Map<string, Entry>();
  for (const [label, value] of Object.entries(entries)) {
    const entry = parseEntry(value, keyId);
    if (!entry) return undefined;
    const noted = adopted ? { assumed: entry.state !== 'ignored' } : notes.get(label);
    content.set(label, noted ? withNotes(entry, parseNotes(noted, keyId)) : entry);
  }
  const earlier = asObjects(json.earlier).map((one) => ({
    contentId: asString(one.content) ?? '',
    stamp: asString(one.stamp),
    until: parseMoment(one.until),
    wasWhole: one.wasWhole === true || undefined,
    notes: asMap(one.notes, (notes) => parseNotes(asObject(notes) ?? {}, keyId)),
  }));
  const stable = json.stable === true || parseRevision(json.stable);
  return { stamp, keyId, content, earlier, inherited: asStrings(json.inherited), stable };
}

/** The record, if it can be trusted: it is whole, and was written with the stamp that the template has now. */
export function readRecord({ record, stamp }: OwnedFields): ConfigRecord | 'newer' | undefined {
  const parsed = parseRecord(record);
  return typeof parsed === 'object' && parsed.stamp !== stamp ? undefined : parsed;
}

/** The labels of the immutable children that have been replaced. Few records have one, and the others are not parsed. */
export function replacedChildren(owned: OwnedFields): string[] {
  const record = owned.record?.includes('"replaced"') ? readRecord(owned) : undefined;
  return typeof record === 'object'
    ? [...record.content].flatMap(([label, { notes }]) => (notes?.replaced ? label : []))
    : [];
}

function formatStable(stable: Revision, stamp: string | undefined, pins: Pins): object | true {
  return (
    (stable.stamp === stamp && samePins(stable.pins, pins)) || { stamp: stable.stamp, pins: writePins(stable.pins) }
  );
}

export function writeRecord({ current, stable, earlier, inherited }: State, keyId: string): string | undefined {
  const { stamp, pins, content } = current;
  if (!content) return undefined;
  const sorted = [...content].sort(byFirst);
  const notes = formatNotes(
    sorted.map(([label, entry]) => [label, entry.notes]),
    keyId,
  );
  const revisions = earlier.map((one) => ({
    content: one.contentId,
    stamp: one.stamp,
    until: one.until && momentId(one.until),
    wasWhole: one.wasWhole,
    notes: one.notes?.size ? formatNotes(one.notes, keyId) : undefined,
  }));
  return JSON.stringify({
    v: FORMAT_VERSION,
    stamp,
    key: keyId === NO_KEY.id ? undefined : keyId,
    children: Object.fromEntries(sorted.map(([label, entry]) => [label, entryId(entry, keyId)])),
    notes: Object.keys(notes).length > 0 || stamp === undefined ? notes : undefined,
    earlier: revisions.length > 0 ? revisions : undefined,
    inherited: inherited.length > 0 ? inherited : undefined,
    stable: stable && formatStable(stable, stamp, pins),
  });
}
