import type { Json } from '../scripts/control-plane/api.ts';
import { decide } from '../src/core/decide/decide.ts';
import { childId, digestChild, type ChildKind } from '../src/core/workload/child.ts';
import { DEPLOYMENT } from '../src/core/workload/kinds.ts';
import { withOwnedFields } from '../src/core/workload/owned-fields.ts';
import { slimWorkload } from '../src/core/workload/workload.ts';
import { defaultOptions } from '../src/core/policy/options.ts';
import { readPolicy } from '../src/core/policy/policy.ts';
import { childObject, deployment, type Child, type Place } from './site.ts';
/** As swell's webhook would have admitted it, which saves minutes of setting up. */
export function stamped(place: Place, reads: readonly Child[], annotations = {}): Json {
  const object = deployment(place, reads);
  object.metadata.annotations = { ...object.metadata.annotations, ...annotations };
  const workload = slimWorkload(DEPLOYMENT, object);
  const children = new Map(
    reads.map((child) => {
      const name = { ...child, kind: child.kind as ChildKind };
      return [childId(name), digestChild(name.kind, childObject(child))];
    }),
  );
  const policy = readPolicy(workload, defaultOptions, { namesIn: () => [] });
  const { change } = decide({ workload, policy, children, options: defaultOptions, now: 0, write: { is: 'create' } });
  return withOwnedFields(object, change?.owned ?? workload.owned);
}
