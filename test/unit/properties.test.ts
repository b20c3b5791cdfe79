import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { formatDuration, parseDuration } from '../../src/lib/duration.ts';
import { parseHashKeys } from '../../src/core/policy/hash-keys.ts';
import { TokenBucket } from '../../src/lib/token-bucket.ts';
import { isHeld, RECORD, stampOf } from '../fixtures/manifests.ts';
import { admit, data, key, label, reconcile, SEEDED, UNPACED, uses, workloadKind, workloadUsing } from './world.ts';

const holds = (name: string, property: fc.IProperty<never>) => t.doesNotThrow(() => fc.assert(property, SEEDED), name);
const property = fc.property as (...args: unknown[]) => fc.IProperty<never>;
const optional = uses.map((all) => all.map((one) => ({ ...one, optional: true })));
const annotations = fc.constantFrom(
  {},
  { 'swell/hold': 'false' },
  { 'swell/exclude': 'secret/x,configmap/y/a' },
  { 'swell/paused': 'true' },
);
const reversed = (object) => Object.fromEntries(Object.entries(object).toReversed());

holds(
  'the order of references and of keys does not matter, nor does the kind of workload',
  property(workloadKind, optional, data, (kind, uses, data) => {
    const backwards = Object.fromEntries(
      Object.entries(data).map(([label, values]) => [label, values && reversed(values)]),
    );
    const [one, other] = [
      reconcile(workloadUsing('Deployment', uses), data),
      reconcile(workloadUsing(kind, uses.toReversed()), backwards),
    ];
    assert.ok(one.change);
    assert.deepEqual(other.change?.owned, one.change.owned);
  }),
);

holds(
  'a key that is read matters, and an unread one does not',
  property(optional, data, label, key, (uses, data, label, key) => {
    fc.pre(data[label] !== undefined);
    const isRead = uses.some(
      (use) =>
        `${use.kind.toLowerCase()}/${use.name}` === label &&
        (['volume', 'envFrom'].includes(use.form) || use.key === key),
    );
    const before = admit(workloadUsing('Deployment', uses), undefined, data);
    const after = reconcile(before, { ...data, [label]: { ...data[label], [key]: 'a new value' } });
    assert.equal(stampOf(after.object) !== stampOf(before), isRead);
    assert.equal(after.change?.action, isRead ? 'roll' : undefined);
  }),
);

holds(
  'applying a decision and deciding again changes nothing',
  property(
    workloadKind,
    uses,
    annotations,
    fc.boolean(),
    fc.array(data, { minLength: 2, maxLength: 5 }),
    (kind, uses, annotations, admitted, [first, ...rest]) => {
      let object = workloadUsing(kind, uses, annotations);
      if (admitted) object = admit(object, undefined, first);
      for (const data of rest) {
        ({ object } = reconcile(object, data));
        assert.equal(reconcile(object, data).change, undefined);
      }
    },
  ),
);

holds(
  'a workload never rolls, and is never released, while its pods could not start',
  property(uses, data, data, (uses, before, data) => {
    const lacks = ({ kind, name, key, optional, form }) => {
      const values = data[`${kind.toLowerCase()}/${name}`];
      return !optional && (!values || (!['volume', 'envFrom'].includes(form) && !Object.hasOwn(values, key)));
    };
    const created = admit(
      workloadUsing(
        'Deployment',
        uses.map((use) => ({ ...use, init: false })),
      ),
      undefined,
      before,
    );
    const { object, phase } = reconcile(created, data);
    assert.equal(phase === 'Held' || phase === 'Blocked', uses.some(lacks));
    if (uses.some(lacks)) assert.deepEqual(object.spec, created.spec);
    else assert.ok(!isHeld(object));
  }),
);

holds(
  "the webhook's result leaves the reconciler nothing to stamp, record or release, and a second pass nothing to change",
  property(workloadKind, uses, uses, annotations, data, data, (kind, oldUses, uses, annotations, oldData, data) => {
    const created = admit(workloadUsing(kind, oldUses, annotations), undefined, oldData);
    assert.equal(reconcile(created, oldData).change, undefined);
    assert.deepEqual(admit(created, undefined, oldData), created);

    const manifest = workloadUsing(kind, uses, annotations);
    manifest.spec.template.spec.containers[0].image = 'app:2';
    const updated = admit(manifest, created, data);
    // A patch cannot depend on the clock, so the reconciler notes when a rollout began.
    assert.equal(reconcile(updated, data).change?.action ?? 'track', 'track');
    assert.deepEqual(admit(updated, created, data), updated);
  }),
);

holds(
  'if another webhook puts the template back as it was, the second pass takes the new stamp back',
  property(optional, data, data, (uses, oldData, data) => {
    const stored = admit(workloadUsing('Deployment', uses), undefined, oldData);
    const withImage = (object, image: string) => {
      const copy = structuredClone(object);
      copy.spec.template.spec.containers[0].image = image;
      return copy;
    };
    const firstPass = admit(withImage(stored, 'unpinned'), stored, data);
    assert.deepEqual(admit(withImage(firstPass, 'app:1'), stored, data), stored);
  }),
);

holds(
  'rotating the hash key rolls exactly those that would have rolled anyway',
  property(optional, data, data, fc.boolean(), (uses, before, edited, isEdited) => {
    const [old, rotated] = ['a'.repeat(16), `${'b'.repeat(16)}\n${'a'.repeat(16)}`].map((text) => ({
      ...UNPACED,
      hashKeys: parseHashKeys(text),
    }));
    const created = admit(workloadUsing('Deployment', uses), undefined, before, old);
    const after = isEdited ? edited : before;
    // Through a pause, so that the record is rewritten under the new key while the rollout is still due.
    const waited = reconcile(created, after, { options: { ...rotated!, paused: true } }).object;
    const rolls = (object, options) => reconcile(object, after, { options }).change?.action === 'roll';
    assert.equal(rolls(waited, rotated), rolls(created, old));
  }),
);

holds(
  'no record is so damaged as to be an error, or to restart a workload whose stamp is right',
  property(
    optional,
    data,
    fc.oneof(
      fc.string(),
      fc.json(),
      fc.jsonValue().map((children) => JSON.stringify({ v: 1, children })),
    ),
    (uses, data, record) => {
      const created = admit(workloadUsing('Deployment', uses), undefined, data);
      const damaged = structuredClone(created);
      Object.assign(damaged.metadata.annotations, { [RECORD]: record, 'swell/rollout': record });
      assert.deepEqual(reconcile(damaged, data).object.spec, created.spec);
    },
  ),
);

holds(
  'a duration reads back as it is written, in any case and with spaces',
  property(fc.nat(500_000), (seconds) => {
    const text = formatDuration(seconds * 1000);
    for (const spelling of [text, ` ${text.toUpperCase().replace(/([HM])(?=\d)/g, '$1 ')}\r\n`])
      assert.equal(parseDuration(spelling), seconds * 1000);
  }),
);

holds(
  'a token bucket never gives more than its burst and its rate',
  property(fc.integer({ min: 1, max: 5 }), fc.array(fc.nat(1500), { maxLength: 60, size: 'max' }), (burst, gaps) => {
    const bucket = new TokenBucket(1, burst);
    const taken: number[] = [];
    let now = 0;
    for (const gap of gaps) {
      if (bucket.waitAt((now += gap)) > 0) continue;
      bucket.take(now);
      taken.push(now);
      taken.forEach((since, n) => assert.ok(taken.length - n <= burst + (now - since) / 1000));
    }
    assert.ok(taken.length >= Math.min(burst, gaps.length));
  }),
);
