import { readWithWaveHash } from '../cluster/live-children.ts';
import { decide, needsWaveHash } from '../core/decide.ts';
import type { Decision, Situation } from '../core/decision.ts';
import { findKey } from '../core/hash-keys.ts';
import { isHeld } from '../core/hold.ts';
import type { Phase } from '../core/names.ts';
import type { StagePeer } from '../core/pace.ts';
import { childrenToRead } from '../core/policy.ts';
import { readRecord } from '../core/record.ts';
import { isFollowed } from '../core/references.ts';
import { workloadKey } from '../core/workload.ts';
import { tolerate } from '../kube/api-error.ts';
import type { Snapshot } from './snapshot.ts';
import type { Subject } from './subjects.ts';

export interface Finding {
  situation: Situation;
  decision: Decision;
  phase: Phase | undefined;
  reason: string;
  /** Its record is under a hash key that this command was not given. */
  keyUnknown: boolean;
}

/** A decision says where the controller takes the workload next. This is where it stands until then. */
function standing({ workload }: Situation, { phase, reason, change }: Decision): Pick<Finding, 'phase' | 'reason'> {
  if (isHeld(workload.marks) && change)
    return { phase: 'Held', reason: 'nothing holds it any more; waiting for the controller to release it' };
  if (change?.action !== 'roll') return { phase, reason };
  return {
    phase: 'Pending',
    reason: `${reason}; waiting for the controller, which may be settling, at a limit, paused or not running`,
  };
}

async function situationOf(snapshot: Snapshot, subject: Subject): Promise<Situation> {
  const { workload, policy, options } = subject;
  const source = { client: snapshot.client, watches: snapshot.scope.watches };
  const checked = needsWaveHash(workload, policy)
    ? await readWithWaveHash(source, workload, childrenToRead(policy), options).catch(tolerate(403))
    : undefined;
  return { ...subject, children: snapshot.children, waveHash: checked?.waveHash, now: Date.now() };
}

/** Decides on each workload as the controller would. */
export async function survey(snapshot: Snapshot, subjects: readonly Subject[]): Promise<Finding[]> {
  await snapshot.loadChildren(subjects.flatMap(({ policy }) => childrenToRead(policy)));
  const staged: { peer: StagePeer; subject: Subject }[] = [];
  const findings = new Map<Subject, Finding>();
  // Lower stages first, since each waits on where those stand.
  for (const subject of subjects.toSorted((a, b) => (a.policy.stage ?? 0) - (b.policy.stage ?? 0))) {
    const { workload, policy, options } = subject;
    const follows = (other: Subject, child: string): boolean =>
      other.workload.namespace === workload.namespace &&
      other.policy.references.some((reference) => reference.label === child && isFollowed(reference));
    const peers = {
      turn: 'go' as const,
      staged: (child: string) => staged.filter((one) => follows(one.subject, child)).map(({ peer }) => peer),
    };
    for (const note of subject.notes) snapshot.notes.add(note);
    const situation = await situationOf(snapshot, subject);
    const decision = decide({ ...situation, peers });
    const record = readRecord(workload.marks);
    const keyUnknown = typeof record === 'object' && !findKey(options.hashKeys, record.keyId);
    if (keyUnknown)
      snapshot.notes.add(
        'The controller uses a hash key. Without --hash-key-file, whether children have changed since the last rollout is not known.',
      );
    const finding = { situation, decision, keyUnknown, ...standing(situation, decision) };
    findings.set(subject, finding);
    if (policy.stage === undefined || !policy.style) continue;
    const peer = {
      key: workloadKey(workload),
      stage: policy.stage,
      phase: finding.phase ?? 'Blocked',
    };
    staged.push({ peer, subject });
  }
  return subjects.flatMap((subject) => findings.get(subject) ?? []);
}
