import fc from 'fast-check';
import type { Json } from '../../scripts/control-plane/api.ts';
import { enabledKinds, rowOf } from '../../src/cluster/known-kinds.ts';
import { beginReview } from '../../src/core/admission/review.ts';
import { decide } from '../../src/core/decide/decide.ts';
import { policyOf } from '../../src/core/decide/policy-of.ts';
import type { Question } from '../../src/core/decide/decision.ts';
import { NO_STAGES } from '../../src/core/rollout/stages.ts';
import { digestChild, type ChildKind } from '../../src/core/workload/child.ts';
import { withOwnedFields } from '../../src/core/workload/owned-fields.ts';
import { slimWorkload } from '../../src/core/workload/workload.ts';
import { defaultOptions, type Options } from '../../src/core/policy/options.ts';
import { childrenToRead } from '../../src/core/policy/policy.ts';
import { childManifest, reviewOf, workloadKinds, workloadManifest } from '../fixtures/manifests.ts';

/** The data of the children that exist, by label. All are in the namespace `shop`. */
export type Data = Record<string, Record<string, string> | undefined>;

export const SEEDED = { seed: 20_261_225, numRuns: 300 };
export const UNPACED = { ...defaultOptions, settle: 0 };

function childrenOf(references: readonly Json[], data: Data) {
  return new Map(
    references.map(({ id, label, kind, name }) => [
      id,
      data[label]
        ? digestChild(kind, {
            ...childManifest(kind, 'shop', name, data[label]),
            immutable: /-[0-9a-f]{12}$/.test(name) || undefined,
          })
        : ('absent' as const),
    ]),
  );
}

/** Decides as the reconciler does, and gives the object as it would be afterwards. */
export function reconcile(object: Json, data: Data, more: Partial<Question> = {}) {
  const options = more.options ?? UNPACED;
  const workload = slimWorkload(rowOf(object.kind), object);
  const policy = policyOf(workload, options, () => []);
  const decision = decide({
    workload,
    policy,
    children: childrenOf(childrenToRead(policy), data),
    now: 0,
    evidence: { pods: null },
    ...more,
    options,
  });
  return { ...decision, object: decision.change ? withOwnedFields(object, decision.change.owned) : object };
}

export function admit(object: Json, old: Json, data: Data, options: Options = UNPACED): Json {
  const around = {
    options,
    kinds: enabledKinds(false),
    watches: () => true,
    namesIn: () => [],
    linked: (workload) => workload,
    rejectionsOf: () => [],
    peersOf: () => NO_STAGES,
  };
  const { wanted, finish } = beginReview(reviewOf(object, old).request, around);
  return finish({ children: childrenOf(wanted, data) }).admitted;
}

const kind = fc.constantFrom<ChildKind>('ConfigMap', 'Secret');
const name = fc.constantFrom('x', 'y');
export const key = fc.constantFrom('a', 'B', '9', '10', '__proto__', 'constructor');
export const label = fc.tuple(kind, name).map((parts) => parts.join('/').toLowerCase());
const values = fc
  .array(fc.tuple(key, fc.string({ unit: 'binary', maxLength: 3 })), { maxLength: 12, size: 'max' })
  .map((pairs) => Object.fromEntries(pairs));
export const data = fc.record({
  'configmap/x': values,
  'configmap/y': values,
  'secret/x': values,
  'secret/y': fc.option(values, { nil: undefined }),
}) as fc.Arbitrary<Data>;

export const use = fc.record({
  kind,
  name,
  key,
  optional: fc.boolean(),
  init: fc.boolean(),
  form: fc.constantFrom('volume', 'items', 'projected', 'envFrom', 'env'),
});
export type PodReference = typeof use extends fc.Arbitrary<infer T> ? T : never;
export const uses = fc.array(use, { maxLength: 5 });
export const workloadKind = fc.constantFrom(...workloadKinds);

export function workloadUsing(kind: string, uses: readonly PodReference[], annotations = {}): Json {
  const volumes: Json[] = [];
  const [main, init] = ['app', 'init'].map((name) => ({
    name,
    image: 'app:1',
    env: [] as Json[],
    envFrom: [] as Json[],
    volumeMounts: [] as Json[],
  }));
  for (const { kind, name, key, optional, form, init: inInit } of uses) {
    const field = kind === 'Secret' ? 'secret' : 'configMap';
    const items = form === 'volume' ? undefined : [{ key, path: key }];
    const container = (inInit ? init : main)!;
    if (form === 'envFrom') container.envFrom.push({ [`${field}Ref`]: { name, optional } });
    else if (form === 'env')
      container.env.push({ name: 'VAR', valueFrom: { [`${field}KeyRef`]: { name, key, optional } } });
    else {
      const source =
        form === 'projected'
          ? { projected: { sources: [{ [field]: { name, items, optional } }] } }
          : { [field]: { [kind === 'Secret' ? 'secretName' : 'name']: name, items, optional } };
      container.volumeMounts.push({ name: `v${volumes.length}` });
      volumes.push({ name: `v${volumes.length}`, ...source });
    }
  }
  return workloadManifest(kind, 'shop', 'web', {
    annotations,
    container: main,
    pod: { volumes, initContainers: uses.some((one) => one.init) ? [init] : [] },
  });
}
