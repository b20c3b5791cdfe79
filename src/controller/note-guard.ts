import { isNote, type Change } from '../core/decide/decision.ts';
import type { Notice } from '../core/workload/names.ts';
import type { WorkloadObject } from '../core/workload/objects.ts';
import type { OwnedFields } from '../core/workload/owned-fields.ts';
import { digestTemplate } from '../core/workload/template.ts';
import type { Workload } from '../core/workload/workload.ts';
import type { Writer } from './writer.ts';

/** How a workload's pod template has taken swell's writes so far. */
export type NoteSafety = 'safe' | 'suspect' | 'unsafe';

export const WRITES_RESTART_PODS: Notice = {
  reason: 'WritesRestartPods',
  message:
    "Another admission webhook changes the pod template on every write, so each of swell's notes would restart the pods. swell now writes only to start a rollout, and keeps the rest in memory. Make that webhook skip swell's writes",
};

function changesTemplate(before: Workload, after: WorkloadObject): boolean {
  return digestTemplate(after.spec?.template).templateDigest !== before.templateDigest;
}

/** Unless a write has shown that they are safe, a note is tried in a dry run first. */
export async function checkNote(
  writer: Writer,
  workload: Workload,
  owned: OwnedFields,
  safety?: NoteSafety,
): Promise<NoteSafety | undefined> {
  if (safety === 'safe' || safety === 'unsafe') return safety;
  return changesTemplate(workload, await writer.setFields(workload, owned, { dryRun: true })) ? 'unsafe' : safety;
}

/** A webhook may have changed the template just once, say to add a default, so a rollout alone proves nothing. */
export function safetyAfter(
  workload: Workload,
  change: Change,
  written: WorkloadObject,
  safety?: NoteSafety,
): NoteSafety {
  if (changesTemplate(workload, written)) return isNote(change) || safety === 'unsafe' ? 'unsafe' : 'suspect';
  return safety === 'unsafe' ? 'suspect' : (safety ?? 'safe');
}
