import { decide } from '../core/decide/decide.ts';
import type { Decision, Situation } from '../core/decide/decision.ts';
import type { Evidence } from '../core/decide/evidence.ts';
import type { PodObject } from '../core/workload/objects.ts';
import { isActive, ownerKeys, slimPod, type Pod } from '../core/workload/pod.ts';
import { workloadKey, type Workload } from '../core/workload/workload.ts';
import { childrenToRead } from '../core/policy/policy.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { readWithWaveHash, type LiveSource } from './live-children.ts';

/** Pods are listed when a decision asks for them, and never kept. */
async function listPods({ client, signal }: LiveSource, workload: Workload): Promise<Pod[]> {
  const owner = workloadKey(workload.standsFor ?? workload);
  const pods: Pod[] = [];
  const call = {
    resource: resources.Pod,
    namespace: workload.namespace,
    query: { labelSelector: workload.selector },
    signal,
  };
  await listEach<PodObject>(client, call, (pod) => {
    if (isActive(pod) && ownerKeys(pod).includes(owner)) pods.push(slimPod(pod));
  });
  return pods;
}

export interface Decided {
  decision: Decision;
  /** With all the evidence that the decision rests on. */
  situation: Situation;
}

/** Decides, loading the evidence that the decision asks for. If `onError` lets an error pass, it decides without. */
export async function decideWithEvidence(
  source: LiveSource,
  given: Situation,
  decideOn = decide,
  onError?: (error: unknown) => undefined,
): Promise<Decided> {
  const { workload, policy, options } = given;
  const load = async (name: keyof Evidence): Promise<Pick<Situation, 'evidence'> & Partial<Situation>> => {
    if (name === 'pods') return { evidence: { pods: await listPods(source, workload) } };
    const { children, waveHash } = await readWithWaveHash(source, workload, childrenToRead(policy), options);
    return { children: new Map([...given.children, ...children]), evidence: { waveHash } };
  };
  for (let situation = given; ;) {
    const decision = decideOn(situation);
    const [name] = decision.needs;
    if (name === undefined) return { decision, situation };
    const loaded = await (onError ? load(name).catch(onError) : load(name));
    situation = { ...situation, ...loaded, evidence: { ...situation.evidence, [name]: null, ...loaded?.evidence } };
  }
}
