import { isDeepStrictEqual } from 'node:util';
import { labelOfSource, parsePins } from '../content/pins.ts';
import { readSnapshot } from '../content/snapshots.ts';
import type { Question } from '../decide/decision.ts';
import { rejectedSnapshots } from '../rollout/state.ts';
import { readWaiting } from '../stored/waiting.ts';
import type { WorkloadObject } from '../workload/objects.ts';
import { ownedFieldsOf, undoneFields, type OwnedFields } from '../workload/owned-fields.ts';
import { canonicalTemplate } from '../workload/template.ts';
import type { Workload } from '../workload/workload.ts';

/** A workload as it is in a request: whole, and as swell reads it. */
export interface Submitted {
  object: WorkloadObject;
  workload: Workload;
}

// `kubectl rollout undo` sends the template of an earlier revision, pins and all.

/** Whether the incoming pins may be an undo, so that the workload's revisions are worth listing. */
export function mayBeUndo(incoming: Submitted, old: Submitted | undefined, newTemplate: boolean): boolean {
  const [pins, stored] = [incoming.workload.owned.pins, old?.workload.owned.pins];
  if (!old || pins === undefined || stored === undefined) return false;
  // Every patch carries the stored pins along, so with those it depends on who writes.
  const byKubectl = undoneFields(incoming.object);
  return (
    pins !== stored ||
    (newTemplate && byKubectl !== undefined && !isDeepStrictEqual(byKubectl, undoneFields(old.object)))
  );
}

/** Pins in an exported manifest are no undo: one of this workload's own revisions has to have that template. */
export function isRevision({ object, workload }: Submitted, revisions: readonly WorkloadObject[]): boolean {
  const wanted = canonicalTemplate(object.spec?.template);
  return revisions.some((revision) => {
    const { stamp, pins } = ownedFieldsOf(revision);
    return (
      stamp === workload.owned.stamp &&
      pins === workload.owned.pins &&
      isDeepStrictEqual(canonicalTemplate(revision.spec?.template), wanted)
    );
  });
}

/** Why the stored pins stay although the write is an undo. */
export function undoRefusal(question: Question, incoming: OwnedFields): string | undefined {
  const { workload } = question;
  const [stored, rejected] = [parsePins(workload.owned.pins), rejectedSnapshots(readWaiting(workload))];
  for (const [source, name] of parsePins(incoming.pins)) {
    const label = labelOfSource(source);
    if (name === stored.get(source)) continue;
    if (rejected.includes(name))
      return `that revision has rejected content of ${label}, so the pins stay as they are. To go further back, pass --to-revision`;
    if (!readSnapshot(question, source, name))
      return `that revision's snapshot of ${label} is gone, so the pins stay as they are`;
  }
  return undefined;
}
