import { Annotation } from '../../core/workload/names.ts';
import type { Workload } from '../../core/workload/workload.ts';
import type { Options } from '../../core/policy/options.ts';
import { policyOf } from '../../core/decide/policy-of.ts';
import type { Policy } from '../../core/policy/policy.ts';
import { needsGrant } from '../../core/content/resolved-references.ts';
import { SALTED } from '../../core/policy/hash-keys.ts';
import { readRecord } from '../../core/stored/record.ts';
import type { ListedCluster } from './listed-cluster.ts';

/** The controller's options. If it has published none, a record gives some away, and `notes` says what was assumed. */
export function inferOptions(cluster: ListedCluster, workload: Workload): { options: Options; notes: string[] } {
  const published = cluster.optionsIn(workload.namespace);
  if (published) return { options: { ...published, settle: 0 }, notes: [] };
  const { bake, pinning, saltSecrets } = cluster.ownOptions;
  const { owned } = workload;
  const options = {
    ...cluster.ownOptions,
    settle: 0,
    bake: bake,
    pinning: pinning || owned.pins !== undefined,
    saltSecrets: saltSecrets || owned.record?.includes(SALTED) === true,
  };
  const notes: string[] = [];
  const policyWith = (more?: Partial<Options>): Policy => policyOf(workload, { ...options, ...more }, () => []);
  const { optedIn, references } = policyWith();
  const needsReloader = !optedIn && policyWith({ reloader: true }).optedIn;
  const record = readRecord(workload.owned);
  if (typeof record !== 'object') {
    if (needsReloader) notes.push("Some workloads have Reloader's annotations, which count only with --reloader.");
  } else if (needsReloader) {
    options.reloader = true;
    notes.push('Records show that the controller runs with --reloader, so that is assumed for their workloads.');
  } else if (!optedIn && !(Annotation.optIn in workload.annotations)) {
    notes.push(
      'Some workloads have a record and no opt-in. If the controller runs with --auto-reload-all or --argo-rollouts, pass that here too.',
    );
  } else if (
    references.some(
      (one) => needsGrant(workload.namespace, one, options) && record.content.get(one.label)?.state === 'content',
    )
  ) {
    notes.push(
      'A Secret in another namespace counts only with a grant. If the controller runs with --allow-cross-namespace-secrets, pass that here too.',
    );
  }
  return { options, notes };
}
