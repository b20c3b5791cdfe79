import { snapshotsNamedBy } from '../content/snapshots.ts';
import type { Options } from '../policy/options.ts';
import { readPolicy, type Policy } from '../policy/policy.ts';
import { unsafeToUnpin } from '../rollout/verdicts.ts';
import { isFromNewerRelease, readState } from '../stored/codec.ts';
import { parseRecord } from '../stored/record.ts';
import { withWarnings } from '../warnings/on-workloads.ts';
import type { NamesIn } from '../workload/child.ts';
import { Annotation, Label } from '../workload/names.ts';
import type { NamespaceSettings } from '../workload/namespace.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Workload } from '../workload/workload.ts';

/** If Namespaces cannot be read, the record says what this one gave the workload. An error is never an opt-out. */
function namespaceOf({ inNamespace, owned }: Workload): NamespaceSettings | undefined {
  if (inNamespace !== 'unknown') return inNamespace;
  const record = parseRecord(owned.record);
  if (typeof record !== 'object' || record.inherited.length === 0) return undefined;
  return {
    enabled: record.inherited.includes(Label.enabled),
    annotations: record.inherited.includes(Annotation.pin) ? { [Annotation.pin]: 'true' } : {},
  };
}

/** What the workload asks for, as far as its state lets it have that, and with a warning for all that has no effect. */
export function policyOf(workload: Workload, options: Options, namesIn: NamesIn): Policy {
  const state = workload.owned.pins === undefined ? undefined : readState(workload);
  const pins = state ? [state.current.pins, (state.stable ?? state.current).pins] : [];
  const policy = readPolicy(workload, options, {
    namesIn,
    namespace: namespaceOf(workload),
    unsafeToUnpin: state && unsafeToUnpin(state, options),
    snapshots: state && snapshotsNamedBy(workload.namespace, ...pins),
  });
  return withWarnings(workload, options, policy);
}

/** Whether a decision on it looks at its children. */
export function isManageable({ optedIn, pastLimit }: Policy, owned: OwnedFields): boolean {
  return optedIn && pastLimit === undefined && !isFromNewerRelease(owned);
}
