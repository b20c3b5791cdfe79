import t from 'tap';
import { parseHashKeys } from '../../src/core/policy/hash-keys.ts';
import {
  envFrom,
  fromConfigMap,
  fromSecret,
  RECORD,
  recordOf,
  secretKey,
  STAMP,
  stampOf,
  workloadManifest,
  type Shape,
} from '../fixtures/manifests.ts';
import { admit, reconcile, UNPACED } from './world.ts';
// What releases have stored. Add to it, and never change it: a different result restarts production on upgrade.
import golden from './golden.json' with { type: 'json' };

const data = {
  'configmap/app': { mode: 'fast' },
  'configmap/odd': JSON.parse('{"9": "a", "10": "héllo <世界>\\n", "B": "", "__proto__": "d"}'),
  'secret/db': { password: 'hunter2', user: 'app' },
};
const both = envFrom(fromConfigMap('app'), fromSecret('db'));
const keyed = { ...UNPACED, hashKeys: parseHashKeys('a key for the golden tests') };
const cases: Record<keyof typeof golden, [Shape, typeof UNPACED?]> = {
  'no children': [{}],
  'a ConfigMap and a Secret': [both],
  'one key': [{ container: { env: [secretKey('db', 'password')] } }],
  'odd keys': [envFrom(fromConfigMap('odd'))],
  'absent and excluded': [
    { ...envFrom(fromConfigMap('app'), fromSecret('none', true)), annotations: { 'swell/exclude': 'configmap/app' } },
  ],
  'with a hash key': [both, keyed],
};

for (const [name, [shape, options = UNPACED]] of Object.entries(cases)) {
  const { stamp, record } = golden[name];
  const created = admit(workloadManifest('Deployment', 'shop', 'web', shape), undefined, data, options);
  // Notes add to a record, and an earlier release passes over them.
  const written = JSON.stringify({ ...recordOf(created), notes: undefined });
  t.same([stampOf(created), written], [stamp, record], `${name}: written`);
  const stored = {
    ...shape,
    annotations: { ...shape.annotations, [RECORD]: record },
    templateAnnotations: { [STAMP]: stamp },
  };
  t.equal(
    reconcile(workloadManifest('Deployment', 'shop', 'web', stored), data, { options }).change,
    undefined,
    `${name}: read`,
  );
}

const { stamp, record } = golden['a ConfigMap and a Secret'];
const rollout = `{"stamp":"${stamp.slice(0, 16)}","from":{"secret/db":"0123456789abcdef"},"started":"1970-01-01T00:00:00.000Z","progress":{"at":"1970-01-01T00:01:00.000Z","generation":1,"pods":1}}`;
const underWay = workloadManifest('StatefulSet', 'shop', 'web', {
  ...both,
  pods: 2,
  annotations: { [RECORD]: record, 'swell/rollout': rollout },
  templateAnnotations: { [STAMP]: stamp },
});
const { change } = reconcile({ ...underWay, status: { observedGeneration: 1, updatedReplicas: 1 } }, data, {
  now: 660_000,
});
t.equal(change?.owned.rollout, rollout.replace(/}$/, ',"outcome":"failed"}'), "a rollout's stored state is read whole");
