import { LAST_APPLIED } from '../cli/shared/manifests/apply.ts';
import type { StoredKind } from '../core/workload/child.ts';
import type { ChildObject, FieldSet, Metadata } from '../core/workload/objects.ts';
import { asObject, parseJsonObject } from '../lib/json.ts';
import { contentOf, type Content } from './candidates.ts';
import { PREVIEW_MANAGER } from './objects.ts';

type Entry = NonNullable<Metadata['managedFields']>[number];
type Path = readonly string[];

const FIELDS = ['data', 'binaryData'] as const;
const LAST_APPLIED_PATH = ['metadata', 'annotations', LAST_APPLIED];

/** How a promote makes its write look like one by the tool that applies the object. */
export interface Handover {
  /** What `kubectl apply` would have noted, if it applies the object. */
  lastApplied?: string;
  /** Each field that is written, with the managers that are to own it. */
  owners: [Path, Entry[]][];
  /** The added keys that an apply without them would leave in place. */
  orphans: string[];
}

function owns({ fieldsV1 }: Entry, path: Path): boolean {
  return path.reduce((node, step) => node?.[`f:${step}`], fieldsV1) !== undefined;
}

function withPath(fields: FieldSet | undefined, [step, ...rest]: Path): FieldSet {
  return step === undefined ? { ...fields } : { ...fields, [`f:${step}`]: withPath(fields?.[`f:${step}`], rest) };
}

function othersOf(object: ChildObject | undefined): Entry[] {
  return (object?.metadata?.managedFields ?? []).filter(({ manager }) => manager !== PREVIEW_MANAGER);
}

export function planHandover(kind: StoredKind, live: ChildObject | undefined, tried: ChildObject): Handover {
  if (!live) return { owners: [], orphans: [] };
  const [before, after] = [contentOf(kind, live), contentOf(kind, tried)];
  const has = (content: Content, field: keyof Content, key: string): boolean =>
    Object.hasOwn(content[field] ?? {}, key);
  const entries = othersOf(live);
  const ownersOf = (path: Path): Entry[] => entries.filter((entry) => owns(entry, path));
  const appliers = entries.filter((one) => one.operation === 'Apply' && FIELDS.some((field) => owns(one, [field])));
  // With several appliers, nothing says whose file a new key belongs in.
  const heirs = appliers.length === 1 ? appliers : [];
  const last = parseJsonObject(live.metadata?.annotations?.[LAST_APPLIED]);
  const noted = { ...last };
  const owners: Handover['owners'] = [];
  const orphans: string[] = [];
  for (const field of FIELDS) {
    const applied = asObject(last?.[field]);
    const values = new Map(Object.entries(applied ?? {}));
    // If the note gained a map that the file lacks, the next apply would remove all of that map, others' keys too.
    const mayNote = last !== undefined && (applied !== undefined || before[field] === undefined);
    for (const key of Object.keys(before[field] ?? {})) if (!has(after, field, key)) values.delete(key);
    for (const [key, value] of Object.entries(after[field] ?? {})) {
      const isNew = !has(before, field, key);
      if (!isNew && before[field]?.[key] === value) continue;
      if (isNew ? mayNote : values.has(key)) values.set(key, value);
      const newOwners = heirs.length === 0 && mayNote ? ownersOf(LAST_APPLIED_PATH) : heirs;
      owners.push([[field, key], isNew ? newOwners : ownersOf([field, key])]);
      if (isNew && !mayNote && heirs.length === 0) orphans.push(key);
    }
    if (applied !== undefined || values.size > 0) noted[field] = Object.fromEntries(values);
  }
  if (!last || JSON.stringify(noted) === JSON.stringify(last)) return { owners, orphans };
  owners.push([LAST_APPLIED_PATH, ownersOf(LAST_APPLIED_PATH)]);
  return { lastApplied: `${JSON.stringify(noted)}\n`, owners, orphans };
}

/** The managers of an object that was just written, with what the write took over given back. */
export function handedOver(written: ChildObject, { owners }: Handover): Entry[] | undefined {
  const own = written.metadata?.managedFields?.find(({ manager }) => manager === PREVIEW_MANAGER);
  if (!own) return undefined;
  const keyOf = ({ manager, operation, subresource }: Entry): string => [manager, operation, subresource].join(' ');
  const entries = new Map(othersOf(written).map((entry) => [keyOf(entry), entry]));
  for (const [path, heirs] of owners.filter(([path]) => owns(own, path))) {
    for (const heir of heirs) {
      const fieldsV1 = withPath(entries.get(keyOf(heir))?.fieldsV1, path);
      // The time says when the content last changed.
      entries.set(keyOf(heir), { ...heir, time: own.time, fieldsV1 });
    }
  }
  // With no manager at all, the next apply on the server would invent one that owns every key, and conflict with it.
  return entries.size > 0 ? [...entries.values()] : [{ ...own, fieldsV1: withPath(undefined, ['data']) }];
}
