import { readWithWaveHash } from '../cluster/live-children.ts';
import { decide, needsWaveHash } from '../core/decide.ts';
import type { Decision, Situation } from '../core/decision.ts';
import { findKey } from '../core/hash-keys.ts';
import { isHeld } from '../core/hold.ts';
import { Annotation, type Phase } from '../core/names.ts';
import type { Options } from '../core/options.ts';
import type { StagePeer } from '../core/pace.ts';
import { childrenToRead, readPolicy, type Policy } from '../core/policy.ts';
import { ABSENT, readRecord } from '../core/record.ts';
import { isFollowed } from '../core/references.ts';
import { workloadKey, type Workload } from '../core/workload.ts';
import { tolerate } from '../kube/api-error.ts';
import type { Snapshot } from './snapshot.ts';

/** A workload with the options that its controller seems to run with. */
export interface Subject {
  workload: Workload;
  options: Options;
  policy: Policy;
  /** What was assumed of those options; worth saying only if the workload is part of the answer. */
  notes: string[];
}

export interface Finding {
  situation: Situation;
  decision: Decision;
  phase: Phase | undefined;
  reason: string;
  /** Its record is under a hash key that this command was not given. */
  keyUnknown: boolean;
}

/** The controller's flags are not in the cluster, but a record gives some of them away. */
function inferOptions(snapshot: Snapshot, workload: Workload, notes: string[]): Options {
  const options = { ...snapshot.settings.options, settle: 0 };
  const record = readRecord(workload.marks);
  if (typeof record !== 'object') {
    const styleWith = (reloader: boolean): Policy['style'] =>
      readPolicy(workload, { ...options, reloader }, snapshot.namesIn).style;
    if (!styleWith(options.reloader) && styleWith(true))
      notes.push("Some workloads have Reloader's annotations, which count only with --reloader.");
    return options;
  }
  const infer = (flag: string): true => {
    notes.push(`Records show that the controller runs with ${flag}, so that is assumed for their workloads.`);
    return true;
  };
  const policyWith = (more?: Partial<Options>): Policy =>
    readPolicy(workload, { ...options, ...more }, snapshot.namesIn);
  if (!policyWith().style && policyWith({ reloader: true }).style) options.reloader = infer('--reloader');
  if (!policyWith().style && !(Annotation.optIn in workload.annotations)) {
    notes.push(
      'Some workloads have a record and no opt-in. If the controller runs with --auto-reload-all or --argo-rollouts, pass that here too.',
    );
  }
  const followsForeignSecret = policyWith().references.some(
    ({ kind, namespace, label }) =>
      kind === 'Secret' && namespace !== workload.namespace && (record.children.get(label) ?? ABSENT) !== ABSENT,
  );
  if (followsForeignSecret && !options.allowCrossNamespaceSecrets) {
    notes.push(
      'A Secret in another namespace counts only with a grant. If the controller runs with --allow-cross-namespace-secrets, pass that here too.',
    );
  }
  return options;
}

export async function subjectsOf(snapshot: Snapshot, workloads: readonly Workload[]): Promise<Subject[]> {
  const subjects: Subject[] = [];
  for (const workload of workloads) {
    const notes: string[] = [];
    const options = inferOptions(snapshot, workload, notes);
    await snapshot.loadNames(workload.namespace, readPolicy(workload, options, snapshot.namesIn));
    subjects.push({ workload, options, notes, policy: readPolicy(workload, options, snapshot.namesIn) });
  }
  return subjects;
}

/** What it would refer to if it had opted in: that is how a reader that goes stale is found. */
export function policyIfOptedIn({ workload, options }: Pick<Subject, 'workload' | 'options'>): Policy {
  return readPolicy(
    { ...workload, annotations: { [Annotation.optIn]: 'true' } },
    { ...options, reloader: false },
    () => [],
  );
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
