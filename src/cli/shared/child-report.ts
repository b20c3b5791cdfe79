import type { Decision } from '../../core/decide/decision.ts';
import type { ChildName } from '../../core/model/child.ts';
import type { ResolvedReference } from '../../core/policy/resolved-references.ts';
import { listSome, printable } from '../../lib/text.ts';
import { tone } from './output.ts';

/** One child of one workload, as `-o json` gives it. */
export interface ChildReport extends ChildName {
  state: 'ok' | 'changed' | 'missing' | 'absent' | 'ignored' | 'unknown';
  required: boolean;
  /** Null for all keys. */
  keys: string[] | null;
  missingKeys: string[];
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

export function reportChildren(decision: Decision | undefined, keyUnknown = false): ChildReport[] {
  return (
    decision?.resolved.map((one) => {
      const { kind, namespace, name, needs, triggers } = one.reference;
      const podReferences = triggers.length > 0 ? triggers : needs;
      const keys = podReferences.every((use) => use.keys)
        ? [...new Set(podReferences.flatMap((use) => use.keys ?? []))].sort()
        : null;
      const state = stateOf(one, decision, keyUnknown);
      return {
        kind,
        namespace,
        name,
        state,
        required: needs.length > 0,
        keys,
        missingKeys: one.missing?.keys ?? one.emptyMounts ?? [],
      };
    }) ?? []
  );
}

/** The state and how the child is read, as cells of a tree. */
export function childCells({ state, required, keys, missingKeys }: ChildReport): string[] {
  const notes = [
    keys ? `keys ${listSome(keys)}` : 'all keys',
    !required && 'optional',
    missingKeys.length > 0 && `lacks ${listSome(missingKeys)}`,
  ];
  return [tone(state), printable(notes.filter(Boolean).join('; '))];
}
