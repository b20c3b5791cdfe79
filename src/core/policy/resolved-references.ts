import { listSome, printable } from '../../lib/text.ts';
import type { ChildDigest, Children, ChildState } from '../model/child.ts';
import { Annotation, type Notice } from '../model/names.ts';
import { isMount } from '../model/pod-references.ts';
import { fingerprint, stampOf } from '../state/fingerprint.ts';
import { currentKey, type HashKey } from '../state/hash-keys.ts';
import { ABSENT, contentEntry, IGNORED, type RecordEntry } from '../state/record.ts';
import type { Options } from './options.ts';
import type { Reference, Trigger } from './references.ts';

/** One child as one workload sees it. */
export interface ResolvedReference {
  reference: Reference;
  child: ChildState;
  ignoresCreateAndDelete: boolean;
  /** The keys read, unless the child is absent or restarts nothing. */
  keys?: ChildDigest['keys'];
  /** What a record written now would say; nothing if that cannot be known. */
  entry?: RecordEntry;
  /** Set if pods cannot start. `keys` is empty if the whole child is missing. */
  missing?: { keys: string[]; mounted: boolean };
}

/** An ungranted Secret becomes absent here, before anything else can tell the two apart. */
export function visibleTo(home: string, reference: Reference, child: ChildState, options: Options): ChildState {
  if (typeof child === 'string' || !needsGrant(home, reference, options)) return child;
  return child.shareWith?.some((namespace) => namespace === home || namespace === '*') ? child : 'absent';
}

export function needsGrant(home: string, { kind, namespace }: Reference, options: Options): boolean {
  return kind === 'Secret' && namespace !== home && !options.allowCrossNamespaceSecrets;
}

function applies({ appliesTo }: Trigger, child: ChildState): boolean {
  return typeof child === 'string' || (appliesTo?.(child) ?? true);
}

export function selectKeys(
  reference: Reference,
  child: ChildDigest,
  excluded = reference.excludedKeys,
): ChildDigest['keys'] {
  const triggers = reference.triggers.filter((trigger) => applies(trigger, child));
  const wanted = triggers.some(({ keys }) => !keys) ? undefined : new Set(triggers.flatMap(({ keys }) => keys));
  if (!wanted && excluded.length === 0) return child.keys;
  return child.keys.filter(([key]) => (wanted?.has(key) ?? true) && !excluded.includes(key));
}

function findMissing({ needs, unread }: Reference, child: ChildState): ResolvedReference['missing'] {
  if (unread || child === 'unreadable' || needs.length === 0) return undefined;
  if (typeof child === 'string') return { keys: [], mounted: needs.some(isMount) };
  if (needs.every(({ keys }) => !keys)) return undefined;
  const present = new Set(child.keys.map(([key]) => key));
  const unmet = needs.filter(({ keys }) => keys?.some((key) => !present.has(key)));
  if (unmet.length === 0) return undefined;
  const keys = new Set(unmet.flatMap((use) => use.keys ?? []).filter((key) => !present.has(key)));
  return { keys: [...keys].sort(), mounted: unmet.some(isMount) };
}

export function resolveReferences(
  home: string,
  references: readonly Reference[],
  children: Children,
  options: Options,
): ResolvedReference[] {
  return references.map((reference) => {
    const child = visibleTo(home, reference, children.get(reference.id) ?? 'unreadable', options);
    const ignoresCreateAndDelete = reference.triggers.every((trigger) => trigger.ignoresCreateAndDelete);
    const result: ResolvedReference = {
      reference,
      child,
      ignoresCreateAndDelete,
      missing: findMissing(reference, child),
    };
    const followed = !reference.excluded && !reference.unread && reference.triggers.some((one) => applies(one, child));
    if (!followed || (typeof child !== 'string' && child.ignored)) result.entry = IGNORED;
    else if (typeof child !== 'string') {
      result.keys = selectKeys(reference, child);
      result.entry = contentEntry(reference, result.keys, currentKey(options.hashKeys));
    } else if (child !== 'unreadable') result.entry = ABSENT;
    return result;
  });
}

export function stampFor(resolved: readonly ResolvedReference[], key: HashKey): string {
  return stampOf(resolved.flatMap(({ reference, keys }) => (keys ? [fingerprint(reference, keys, key)] : [])));
}

export function describeMissing(resolved: readonly ResolvedReference[]): string {
  const names = resolved.flatMap(({ reference: { label }, missing }) => {
    if (!missing) return [];
    return [missing.keys.length === 0 ? label : `${label} (key ${listSome(missing.keys, 3)})`];
  });
  return printable(listSome(names));
}

/** Children that the workload asks for in another namespace and cannot have. */
export function unavailableNotices(home: string, resolved: readonly ResolvedReference[], options: Options): Notice[] {
  return resolved.flatMap(({ reference, child }): Notice[] => {
    const why =
      (child === 'unwatched' && `swell does not watch the namespace ${reference.namespace}`) ||
      (child === 'absent' &&
        needsGrant(home, reference, options) &&
        `it does not exist, or its annotation ${Annotation.shareWith} does not list ${home}`);
    return why ? [{ reason: 'ChildUnavailable', message: `${reference.label} counts as absent: ${why}` }] : [];
  });
}
