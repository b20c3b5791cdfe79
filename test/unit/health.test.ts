import assert from 'node:assert/strict';
import fc from 'fast-check';
import { applyPatch } from 'rfc6902';
import t from 'tap';
import type { Json } from '../../scripts/control-plane/api.ts';
import { pinPod } from '../../src/core/admission/pod.ts';
import { ownedFieldsOf } from '../../src/core/workload/owned-fields.ts';
import { podReferencesOf } from '../../src/core/workload/pod-references.ts';
import type { Memory } from '../../src/core/rollout/memory.ts';
import { envFrom, fromConfigMap, PINNED, pinsOf, workloadManifest } from '../fixtures/manifests.ts';
import { admit, data, reconcile, SEEDED, UNPACED, uses, workloadUsing, type Data } from './world.ts';

// The times of the rules for health, and the properties of pins, with a clock and pods that the test sets.

const options = { ...UNPACED, pinning: true };
const DONE = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
const STUCK = { ...DONE, replicas: 2 };

/** One pinned Deployment, with the snapshots that its decisions have asked for. */
class World {
  readonly data: Data = { 'configmap/app': { a: 'good' } };
  object: Json = {
    ...workloadManifest('Deployment', 'shop', 'web', {
      ...envFrom(fromConfigMap('app')),
      pods: 1,
      annotations: PINNED,
    }),
    status: DONE,
  };
  private memory?: Memory;

  constructor() {
    this.decide(0, DONE, [{}]);
    this.object.metadata.annotations['swell/rollout'] = undefined;
  }

  edit(a: string) {
    this.data['configmap/app'] = { a };
    return this;
  }

  decide(seconds: number, status: Json, containers: Json[], ready = status === DONE) {
    const { stamp, pins } = ownedFieldsOf(this.object);
    const pods = containers.map((one, n) => ({
      name: `web-${n}`,
      stamp,
      pins,
      createdAt: 0,
      readySince: ready ? 0 : undefined,
      containers: [{ name: 'app', restarts: 0, ready, ...one }],
    }));
    const decision = reconcile({ ...this.object, status }, this.data, {
      options,
      now: seconds * 1000,
      memory: this.memory,
      evidence: { pods: pods as never },
    });
    for (const { source, name } of decision.snapshots ?? [])
      this.data[`configmap/${name}`] = this.data[`configmap/${source}`];
    this.object = decision.object;
    this.memory = decision.change?.memory ?? decision.memory;
    return decision;
  }
}

function rolling() {
  const world = new World().edit('new');
  world.decide(0, DONE, [{}]);
  return world;
}

t.test('a bake lasts 30 s, a restart starts it again, and scaling up does not', (t) => {
  const world = rolling();
  const phaseAt = (seconds: number, ...containers: Json[]) => world.decide(seconds, DONE, containers).phase;
  const restarted = { restarts: 1, startedAt: 20_000 };
  t.same(
    [phaseAt(1, {}), phaseAt(21, restarted), phaseAt(50, restarted, {}), phaseAt(51, restarted, {})],
    ['Rolling', 'Rolling', 'Rolling', 'Current'],
  );
  t.equal(phaseAt(52, { restarts: 9 }), 'Current', 'judging has ended');
  t.end();
});

t.test('pods that never stay up for a whole bake fail at the deadline plus the bake', (t) => {
  const world = rolling();
  const phases = Array.from(
    { length: 33 },
    (_, n) => world.decide(1 + n * 20, DONE, [{ startedAt: n * 20_000 }]).phase,
  );
  t.same(phases.slice(-2), ['Rolling', 'Failed']);
  t.equal(world.decide(642, DONE, [{}]).change?.action, 'rollback');
  t.end();
});

t.test('a minute in CreateContainerConfigError fails it, and an image that cannot be pulled waits', (t) => {
  const phases = (waitingReason: string) => {
    const world = rolling();
    return [10, 59, 60].map((seconds) => world.decide(seconds, STUCK, [{ waitingReason }]).phase);
  };
  t.same(phases('CreateContainerConfigError'), ['Rolling', 'Rolling', 'Failed']);
  t.same(phases('ImagePullBackOff'), ['Rolling', 'Rolling', 'Rolling']);
  t.end();
});

t.test('a rollback that fails is not rolled back', (t) => {
  const world = rolling();
  const late = { ...STUCK, conditions: [{ reason: 'ProgressDeadlineExceeded' }] };
  const steps = [1, 2, 700, 701].map((seconds) => world.decide(seconds, late, [{ restarts: 3 }]));
  t.same(
    steps.map(({ change }) => change?.action),
    ['track', 'rollback', 'track', undefined],
  );
  t.equal(steps[3]!.phase, 'Failed');
  t.end();
});

t.doesNotThrow(() => {
  const edits = fc.array(fc.constantFrom('good', 'other', 'bad', 'worse'), { maxLength: 8 });
  fc.assert(
    fc.property(edits, (values) => {
      const world = new World();
      const pinnedValue = () => world.data[`configmap/${pinsOf(world.object).app}`]!.a!;
      const isBad = (value: string) => ['bad', 'worse'].includes(value);
      let [seconds, lastGood, previous] = [0, 'good', 'good'];
      for (const value of values) {
        world.edit(value);
        const actions = Array.from({ length: 6 }, () =>
          isBad(pinnedValue())
            ? world.decide((seconds += 40), STUCK, [{ restarts: 3 }])
            : world.decide((seconds += 40), DONE, [{}]),
        ).map(({ change }) => change?.action);
        assert.equal(
          actions.filter((action) => action === 'roll').length,
          Number(value !== previous && value !== lastGood),
        );
        if (!isBad(value)) lastGood = value;
        previous = value;
        assert.deepEqual([pinnedValue(), actions.at(-1)], [lastGood, undefined]);
      }
    }),
    { ...SEEDED, numRuns: 60 },
  );
}, 'whatever the edits, each is tried once, and the template comes to rest on the last good one');

t.doesNotThrow(() => {
  fc.assert(
    fc.property(uses, data, (uses, data) => {
      const { template } = admit(
        workloadUsing(
          'Deployment',
          uses.map((use) => ({ ...use, optional: true })),
          PINNED,
        ),
        undefined,
        data,
        options,
      ).spec;
      const pod = structuredClone(template);
      applyPatch(pod, pinPod(pod, new Set()));
      const named = (spec, kind: string) =>
        podReferencesOf(spec)
          .filter((one) => one.kind === kind)
          .map(({ name }) => name);
      assert.deepEqual(
        named(pod.spec, 'ConfigMap'),
        named(template.spec, 'ConfigMap').map((name) => pinsOf({ spec: { template } })[name]),
      );
      assert.deepEqual(named(pod.spec, 'Secret'), named(template.spec, 'Secret'));
      assert.deepEqual(pinPod(pod, new Set()), []);
    }),
    SEEDED,
  );
}, 'the Pod webhook swaps every reference to a ConfigMap and none to a Secret, and a second pass changes nothing');
