import { readWithWaveHash } from '../../cluster/live-children.ts';
import { decide, needsWaveHash } from '../../core/decide/decide.ts';
import type { Decision, Situation } from '../../core/decide/decision.ts';
import { findKey } from '../../core/state/hash-keys.ts';
import { isHeld } from '../../core/decide/hold.ts';
import type { Phase } from '../../core/model/names.ts';
import type { StagePeer } from '../../core/decide/pace.ts';
import { childrenToRead } from '../../core/policy/policy.ts';
import { readRecord } from '../../core/state/record.ts';
import { isFollowed } from '../../core/policy/references.ts';
import { workloadKey } from '../../core/model/workload.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { ClusterReader } from './cluster-reader.ts';
import type { EvaluationInput } from './infer-options.ts';

export interface Evaluation {
  situation: Situation;
  decision: Decision;
  phase: Phase | undefined;
  reason: string;
  /** Its record is under a hash key that this command was not given. */
  keyUnknown: boolean;
}

/** A decision says where the controller takes the workload next. This is where it stands until then. */
function standing({ workload }: Situation, { phase, reason, change }: Decision): Pick<Evaluation, 'phase' | 'reason'> {
  if (isHeld(workload.owned) && change)
    return { phase: 'Held', reason: 'nothing holds it any more; waiting for the controller to release it' };
  if (change?.action !== 'roll') return { phase, reason };
  return {
    phase: 'Pending',
    reason: `${reason}; waiting for the controller, which may be settling, at a limit, paused or not running`,
  };
}

async function situationOf(reader: ClusterReader, input: EvaluationInput): Promise<Situation> {
  const { workload, policy, options } = input;
  const source = { client: reader.client, watches: reader.scope.watches };
  const checked = needsWaveHash(workload, policy)
    ? await readWithWaveHash(source, workload, childrenToRead(policy), options).catch(tolerate(403))
    : undefined;
  return { ...input, children: reader.children, waveHash: checked?.waveHash, now: Date.now() };
}

/** Decides on each workload as the controller would. */
export async function evaluateWorkloads(
  reader: ClusterReader,
  inputs: readonly EvaluationInput[],
): Promise<Evaluation[]> {
  await reader.loadChildren(inputs.flatMap(({ policy }) => childrenToRead(policy)));
  const staged: { peer: StagePeer; input: EvaluationInput }[] = [];
  const evaluations = new Map<EvaluationInput, Evaluation>();
  // Lower stages first, since each waits on where those stand.
  for (const input of inputs.toSorted((a, b) => (a.policy.stage ?? 0) - (b.policy.stage ?? 0))) {
    const { workload, policy, options } = input;
    const follows = (other: EvaluationInput, child: string): boolean =>
      other.workload.namespace === workload.namespace &&
      other.policy.references.some((reference) => reference.label === child && isFollowed(reference));
    const peers = {
      turn: 'go' as const,
      staged: (child: string) => staged.filter((one) => follows(one.input, child)).map(({ peer }) => peer),
    };
    for (const note of input.notes) reader.notes.add(note);
    const situation = await situationOf(reader, input);
    const decision = decide({ ...situation, peers });
    const record = readRecord(workload.owned);
    const keyUnknown = typeof record === 'object' && !findKey(options.hashKeys, record.keyId);
    if (keyUnknown)
      reader.notes.add(
        'The controller uses a hash key. Without --hash-key-file, whether children have changed since the last rollout is not known.',
      );
    const evaluation = { situation, decision, keyUnknown, ...standing(situation, decision) };
    evaluations.set(input, evaluation);
    if (policy.stage === undefined || !policy.style) continue;
    const peer = {
      key: workloadKey(workload),
      stage: policy.stage,
      phase: evaluation.phase ?? 'Blocked',
    };
    staged.push({ peer, input });
  }
  return inputs.flatMap((input) => evaluations.get(input) ?? []);
}
