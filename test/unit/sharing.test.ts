import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { DigestBudget } from '../../src/cluster/digest-budget.ts';
import { byFirst } from '../../src/core/workload/child.ts';
import { KeyDigests } from '../../src/core/workload/key-digests.ts';
import { DEPLOYMENT } from '../../src/core/workload/kinds.ts';
import { slimWorkload } from '../../src/core/workload/workload.ts';
import { policyOf } from '../../src/core/decide/policy-of.ts';
import { parseSelector, selects } from '../../src/lib/label-selector.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { fromConfigMap, workloadManifest } from '../fixtures/manifests.ts';
import { key, reconcile, SEEDED, UNPACED } from './world.ts';

// What keeps the cost of one tenant's objects bounded.

t.doesNotThrow(() => {
  const values = fc.dictionary(fc.oneof(key, fc.string({ unit: 'binary' })), fc.string(), {
    maxKeys: 150,
    size: 'max',
  });
  const property = fc.property(values, fc.nat(3), (values, skip) => {
    const plain = Object.entries(values)
      .map(([name, value]) => [name, hash('sha256', value, 'base64')] as const)
      .sort(byFirst);
    const test = (name: string) => name.length % 4 !== skip;
    const digests = KeyDigests.of(new Map(Object.entries(values)), {});
    for (let round = 0; round < 2; round++)
      assert.deepEqual(
        digests.select(() => 'some', test).entries(),
        plain.filter(([name]) => test(name)),
      );
    assert.deepEqual(digests.entries(), plain);
    assert.deepEqual(
      digests.differingFrom(digests.select(() => 'some', test)),
      plain.map(([name]) => name).filter((name) => !test(name)),
    );
  });
  fc.assert(property, { ...SEEDED, numRuns: 100 });
}, 'packed digests, narrow or wide, read back as plain ones');

t.test("a namespace's digests are refused past their share, and another's are not", (t) => {
  const budget = new DigestBudget();
  budget.take('hog', 128 * 2 ** 20);
  t.throws(() => budget.take('hog', 1), /hog take over 128 MiB/);
  t.doesNotThrow(() => budget.take('other', 1));
  budget.adjust('hog', -1);
  t.doesNotThrow(() => budget.take('hog', 1));
  t.end();
});

t.test('a workload past a limit is left alone', (t) => {
  const envFrom = Array.from({ length: 10_001 }, () => fromConfigMap('app'));
  const wide = reconcile(workloadManifest('Deployment', 'shop', 'web', { container: { envFrom } }), {});
  t.match(wide, { change: undefined, notices: [{ reason: 'LeftAlone', message: /over 10000 volumes/ }] });

  const annotations = {
    'configmap.reloader.stakater.com/reload': Array.from({ length: 100 }, (_, n) => `a${n}.*`).join(),
  };
  const workload = slimWorkload(
    DEPLOYMENT,
    workloadManifest('Deployment', 'shop', 'web', { optIn: false, annotations }),
  );
  t.match(
    policyOf(workload, { ...UNPACED, reloader: true }, () => Array<string>(1001).fill('name')).pastLimit,
    /over the limit of 100000/,
  );
  t.end();
});

t.test('the metrics by namespace have a bounded number of series, which keep the worst', async (t) => {
  const standings = Array.from({ length: 500 }, (_, n) => ({
    key: `Deployment/team${n}/web`,
    phase: 'Failed' as const,
    failingFor: n,
    wait: { cause: 'halted' as const, seconds: n },
  }));
  const text = await new Metrics().render({
    leading: true,
    standings,
    queueDepth: 0,
    activeReconciles: 0,
    inFlight: 0,
    judged: 0,
    watches: [],
  });
  t.equal(text.match(/^swell_namespace_/gm)?.length, 150);
  t.match(text, 'swell_namespace_wait_seconds{workload_namespace="team499",cause="halted"} 499');
  t.match(text, 'swell_waiting_workloads{cause="halted"} 500');
});

t.test('a selector takes in the labels that meet all its terms, however it is spaced', (t) => {
  const word = fc.constantFrom('a', 'b', 'x.io');
  const term = fc.tuple(word, word, word, fc.constantFrom('', ' '), fc.nat(5)).map(([key, one, other, gap, form]) => {
    const forms: [string, (value?: string) => boolean][] = [
      [key, (value) => value !== undefined],
      [`!${gap}${key}`, (value) => value === undefined],
      [`${key}${gap}==${gap}${one}`, (value) => value === one],
      [`${key}${gap}!=${one}`, (value) => value !== one],
      [`${key} in${gap}(${one},${gap}${other})`, (value) => value === one || value === other],
      [`${gap}${key} notin (${one},${other}${gap})`, (value) => value !== one && value !== other],
    ];
    return { key, text: forms[form]![0], holds: forms[form]![1] };
  });
  const property = fc.property(
    fc.array(term, { minLength: 1, maxLength: 3 }),
    fc.dictionary(word, word),
    (terms, labels) => {
      const selector = parseSelector(terms.map(({ text }) => text).join())!;
      return selects(selector, labels) === terms.every(({ key, holds }) => holds(labels[key]));
    },
  );
  t.doesNotThrow(() => fc.assert(property, SEEDED));
  t.end();
});
