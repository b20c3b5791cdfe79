import { Writer } from '../../controller/writer.ts';
import { describeChanges } from '../../core/content/compare.ts';
import { workloadLabel } from '../../core/workload/workload.ts';
import { updateWaiting } from '../../core/stored/codec.ts';
import { readWaiting } from '../../core/stored/waiting.ts';
import { evaluateWorkloads, type Evaluation } from '../shared/evaluate.ts';
import type { Invocation } from '../shared/flags/flag.ts';
import { print, remark } from '../shared/output.ts';
import { loadWorkload } from '../shared/targets.ts';
import { updateFields } from '../shared/update.ts';
import type { approveCommand } from './command.ts';

/** Without the hash key or the right to read a child, only the controller can name the content. */
function contentToApprove({ question: { workload }, decision, keyUnknown }: Evaluation): string {
  const isKnown = !keyUnknown && decision.resolved.every(({ entry }) => entry);
  const isDue = decision.wait !== undefined || decision.change?.action === 'roll';
  const content = isKnown && isDue ? decision.contentId : readWaiting(workload).wait?.contentId;
  if (decision.wait?.cause === 'child' || !decision.phase)
    throw new Error(`an approval cannot help ${workloadLabel(workload)}: ${decision.reason}`);
  if (content === undefined || (isKnown && !isDue))
    throw new Error(`no change is waiting for ${workloadLabel(workload)}, which is ${decision.phase}`);
  return content;
}

export async function run(invocation: Invocation<typeof approveCommand.flags>): Promise<number> {
  const { operands } = invocation;
  const { cluster, workload } = await loadWorkload(invocation, operands);
  const [evaluation] = await evaluateWorkloads(cluster, [workload]);
  if (!evaluation) return 1;
  if (!cluster.controllerOf(workload.namespace)) cluster.notes.forEach(remark);
  const contentId = contentToApprove(evaluation);
  // It writes as the field manager `swell`, whose annotations the webhook lets pass and a GitOps sync leaves alone.
  const isWritten = await updateFields(new Writer(cluster.client), workload, (latest) =>
    updateWaiting(latest, (waiting) => ({
      ...waiting,
      // An undo that the controller has yet to notice came before this approval, and must not end it.
      undoneAt: latest.pinsUndoneAt,
      verdicts: [...waiting.verdicts, { is: 'approved', contentId }],
    })),
  );
  if (!isWritten) throw new Error(`${workloadLabel(workload)} has been deleted meanwhile`);
  const what = describeChanges(evaluation.decision.changes) || 'the change that is waiting';
  print([`${workloadLabel(workload)}: approved: ${what}`]);
  return 0;
}
