import { decide } from '../core/decide/decide.ts';
import type { Decision, Evidence, Question } from '../core/decide/decision.ts';
import { childrenToRead } from '../core/policy/policy.ts';
import type { PodObject } from '../core/workload/objects.ts';
import { isActive, slimPod, type Pod } from '../core/workload/pod.ts';
import { workloadKey, type Workload } from '../core/workload/workload.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { readWithWaveHash, type LiveSource } from './live-children.ts';
import { ownerKeys } from './pods-by-owner.ts';

export interface PodList {
  pods: Pod[];
  /** The resource version at which they were listed. */
  version: number;
}

/** The key of the workload that owns this one's pods. */
export function podOwnerOf(workload: Workload): string {
  return workloadKey(workload.standsFor ?? workload);
}

export async function listPods({ client, signal }: LiveSource, workload: Workload): Promise<PodList> {
  const owner = podOwnerOf(workload);
  const pods: Pod[] = [];
  const { namespace, selector: labelSelector } = workload;
  const call = { resource: resources.Pod, namespace, query: { labelSelector }, signal };
  const version = await listEach<PodObject>(client, call, (pod) => {
    if (isActive(pod) && ownerKeys(pod).includes(owner)) pods.push(slimPod(pod));
  });
  return { pods, version: Number(version) };
}

export interface Decided {
  decision: Decision;
  /** With all the evidence that the decision rests on. */
  question: Question;
}

export interface EvidenceHooks {
  decide?: typeof decide;
  listPods?: typeof listPods;
  /** If it lets an error pass, the decision is made without that evidence. */
  onError?: (error: unknown) => undefined;
}

/** Decides, loading the evidence that the decision asks for. */
export async function decideWithEvidence(source: LiveSource, given: Question, hooks: EvidenceHooks): Promise<Decided> {
  const { workload, policy, options } = given;
  const load = async (name: keyof Evidence): Promise<Pick<Question, 'evidence'> & Partial<Question>> => {
    if (name === 'pods') return { evidence: { pods: (await (hooks.listPods ?? listPods)(source, workload)).pods } };
    const { children, waveHash } = await readWithWaveHash(source, workload, childrenToRead(policy), options);
    return { children: new Map([...given.children, ...children]), evidence: { waveHash } };
  };
  for (let question = given; ;) {
    const decision = (hooks.decide ?? decide)(question);
    const [name] = decision.needs;
    if (name === undefined) return { decision, question };
    const loaded = await load(name).catch(hooks.onError);
    question = { ...question, ...loaded, evidence: { ...question.evidence, [name]: null, ...loaded?.evidence } };
  }
}
