import { Annotation } from '../../core/model/names.ts';
import type { Options } from '../../core/policy/options.ts';
import { readPolicy, type Policy } from '../../core/policy/policy.ts';
import { ABSENT, readRecord } from '../../core/state/record.ts';
import type { Workload } from '../../core/model/workload.ts';
import type { ClusterReader } from './cluster-reader.ts';

/** A workload with the options that its controller seems to run with. */
export interface EvaluationInput {
  workload: Workload;
  options: Options;
  policy: Policy;
  /** What was assumed of those options; worth saying only if the workload is part of the answer. */
  notes: string[];
}

/** The controller's flags are not in the cluster, but a record gives some of them away. */
function inferOptions(reader: ClusterReader, workload: Workload, notes: string[]): Options {
  const options = { ...reader.settings.options, settle: 0 };
  const record = readRecord(workload.owned);
  if (typeof record !== 'object') {
    const styleWith = (reloader: boolean): Policy['style'] =>
      readPolicy(workload, { ...options, reloader }, reader.namesIn).style;
    if (!styleWith(options.reloader) && styleWith(true))
      notes.push("Some workloads have Reloader's annotations, which count only with --reloader.");
    return options;
  }
  const infer = (flag: string): true => {
    notes.push(`Records show that the controller runs with ${flag}, so that is assumed for their workloads.`);
    return true;
  };
  const policyWith = (more?: Partial<Options>): Policy => readPolicy(workload, { ...options, ...more }, reader.namesIn);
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

export async function evaluationInputs(
  reader: ClusterReader,
  workloads: readonly Workload[],
): Promise<EvaluationInput[]> {
  const inputs: EvaluationInput[] = [];
  for (const workload of workloads) {
    const notes: string[] = [];
    const options = inferOptions(reader, workload, notes);
    await reader.loadNames(workload.namespace, readPolicy(workload, options, reader.namesIn));
    inputs.push({ workload, options, notes, policy: readPolicy(workload, options, reader.namesIn) });
  }
  return inputs;
}

/** What it would refer to if it had opted in: that is how a reader that goes stale is found. */
export function policyIfOptedIn({ workload, options }: Pick<EvaluationInput, 'workload' | 'options'>): Policy {
  return readPolicy(
    { ...workload, annotations: { [Annotation.optIn]: 'true' } },
    { ...options, reloader: false },
    () => [],
  );
}
