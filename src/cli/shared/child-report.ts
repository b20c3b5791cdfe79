import type { Decision } from '../../core/decide/decision.ts';
import { liveSnapshotName } from '../../core/content/snapshots.ts';
import type { ChildName } from '../../core/workload/child.ts';
import type { OwnedFields } from '../../core/workload/owned-fields.ts';
import type { ResolvedReference } from '../../core/content/resolved-references.ts';
import { isAbsentPin, parsePins, pinOf } from '../../core/content/pins.ts';
import { listSome, printable } from '../../lib/text.ts';
import { tone } from './output.ts';

/** One child of one workload, as `-o json` gives it. */
export interface ChildReport extends ChildName {
  state: 'ok' | 'changed' | 'missing' | 'absent' | 'ignored' | 'unknown';
  required: boolean;
  /** Null for all keys. */
  keys: string[] | null;
  missingKeys: string[];
  /** Set for a pinned ConfigMap: the snapshot that the pod template names, and the name that the live content has. */
  pin?: string;
  live?: string;
  /** Set if the live content was rejected. */
  rejected?: { keys: readonly string[]; reason: string };
}

function stateOf(
  { reference, child, entry, missing, emptyMounts }: ResolvedReference,
  { changes, phase }: Decision,
  keyUnknown: boolean,
): ChildReport['state'] {
  if (missing ?? (phase === 'Blocked' && emptyMounts)) return 'missing';
  if (entry?.state === 'ignored') return 'ignored';
  if (changes.some(({ label }) => label === reference.label)) return 'changed';
  if (child === 'unreadable' || (keyUnknown && typeof child === 'object')) return 'unknown';
  return typeof child === 'string' ? 'absent' : 'ok';
}

export function reportChildren(decision: Decision | undefined, owned?: OwnedFields, keyUnknown = false): ChildReport[] {
  const pins = parsePins(owned?.pins);
  return (
    decision?.resolved.map((one) => {
      const { kind, namespace, name, needs, triggers } = one.reference;
      const podReferences = triggers.length > 0 ? triggers : needs;
      const keys = podReferences.every((use) => use.keys)
        ? [...new Set(podReferences.flatMap((use) => use.keys ?? []))].sort()
        : null;
      const pin = pinOf(pins, one.reference.label);
      const rejection = decision.rejections.find(({ label }) => label === one.reference.label);
      const state = stateOf(one, decision, keyUnknown);
      return {
        kind,
        namespace,
        name,
        state,
        required: needs.length > 0,
        keys,
        missingKeys: one.missing?.keys ?? one.emptyMounts ?? [],
        pin,
        live: pin && liveSnapshotName(one),
        rejected: rejection && { keys: rejection.keys, reason: rejection.reason },
      };
    }) ?? []
  );
}

/** The state and how the child is read, as cells of a tree. */
export function childCells({ name, state, required, keys, missingKeys, pin, live, rejected }: ChildReport): string[] {
  const show = (snapshot: string): string => (isAbsentPin(name, snapshot) ? 'its absence' : snapshot);
  const notes = [
    keys ? `keys ${listSome(keys)}` : 'all keys',
    !required && 'optional',
    missingKeys.length > 0 && `lacks ${listSome(missingKeys)}`,
    pin && `pinned to ${show(pin)}`,
    live && state === 'changed' && `live is ${show(live)}`,
  ];
  return [tone(rejected ? 'rejected' : state), printable(notes.filter(Boolean).join('; '))];
}
