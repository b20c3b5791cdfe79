import assert from 'node:assert/strict';
import fc from 'fast-check';
import t, { type Test } from 'tap';
import { RolloutLimiter, type Limits } from '../../src/controller/rollout-limiter.ts';
import { FairQueue } from '../../src/lib/fair-queue.ts';
import { SEEDED } from './world.ts';

const DEADLINE = 600_000;
const key = (name: string) => `Deployment/${name}`;

function limiterWith(t: Test, limits: Partial<Limits>) {
  const clock = { now: 0 };
  const woken: string[] = [];
  const host = {
    wake: (one: string) => woken.push(one.replace('Deployment/', '')),
    now: () => clock.now,
    placeTime: DEADLINE,
  };
  const limiter = new RolloutLimiter({ updateRate: 0, updateBurst: 1, maxInFlight: 1, ...limits }, host);
  t.teardown(() => limiter.stop());
  /** Asks, and starts the rollout if it may. */
  const start = (name: string) => {
    const turn = limiter.ask(key(name));
    if (turn === 'go') limiter.track(key(name), true);
    if (turn === 'go') limiter.leave(key(name), true);
    return turn;
  };
  return { limiter, clock, woken, start, finish: (name: string) => limiter.track(key(name), false) };
}

t.test('within a namespace it is first come, first served, and a fix keeps its place', (t) => {
  const { limiter, woken, start, finish } = limiterWith(t, {});
  t.same(['x/busy', 'x/c', 'x/a', 'x/gone', 'x/b', 'x/a', 'x/busy'].map(start), [
    'go',
    'cap',
    'cap',
    'cap',
    'cap',
    'cap',
    'go',
  ]);
  limiter.leave(key('x/gone'), false);
  finish('x/busy');
  t.same([woken, start('x/late')], [['x/c'], 'cap'], 'a freed place is kept for the first in line');
  for (const name of ['x/c', 'x/a', 'x/b']) {
    start(name);
    finish(name);
  }
  t.same(woken, ['x/c', 'x/a', 'x/b', 'x/late']);
  t.end();
});

t.test('a turn whose write hangs gives its place up', (t) => {
  const { limiter, clock, start } = limiterWith(t, {});
  t.same([limiter.ask(key('x/hangs')), start('y/other')], ['go', 'cap']);
  clock.now = 5000;
  t.equal(start('y/other'), 'go');
  t.end();
});

t.test('a write that begins late in its turn has the whole time, and trying again gains no more', (t) => {
  const { limiter, clock, start } = limiterWith(t, {});
  t.equal(limiter.ask(key('x/late')), 'go');
  clock.now = 4900;
  t.equal(limiter.ask(key('x/late')), 'go');
  clock.now = 9000;
  t.same([start('y/other'), limiter.ask(key('x/late')), start('y/other')], ['cap', 'cap', 'go']);
  t.end();
});

for (const isAnswered of [true, false])
  t.test(`a late write counts against the cap, and as a turn, ${isAnswered ? 'with' : 'without'} its answer`, (t) => {
    const { limiter, clock, start, finish, woken } = limiterWith(t, {});
    limiter.ask(key('x/slow'));
    clock.now = 6000;
    t.same(['y/other', 'x/next', 'y/next'].map(start), ['go', 'cap', 'cap']);
    limiter.track(key('x/slow'), true);
    if (isAnswered) limiter.leave(key('x/slow'), true);
    finish('y/other');
    t.same(woken, []);
    if (!isAnswered) limiter.leave(key('x/slow'), false);
    t.same(woken, []);
    finish('x/slow');
    t.same(woken, ['y/next']);
    t.end();
  });

t.test('a refused write gains no new place for a rollout that is past its deadline', (t) => {
  const { limiter, clock, start } = limiterWith(t, {});
  start('x/refused');
  clock.now = DEADLINE;
  t.equal(limiter.ask(key('x/refused')), 'go');
  limiter.leave(key('x/refused'), false);
  t.equal(start('y/other'), 'go');
  t.end();
});

t.test('whatever one namespace does, the change of another starts within one deadline', (t) => {
  const action = fc.tuple(fc.constantFrom('start', 'forge', 'finish', 'hang', 'land'), fc.nat(7));
  const rounds = fc.array(fc.array(action, { maxLength: 8 }), { minLength: 30, maxLength: 30 });
  const property = fc.property(
    fc.integer({ min: 1, max: 3 }),
    fc.constantFrom(0, 0.05),
    rounds,
    (maxInFlight, updateRate, rounds) => {
      const { limiter, clock, start, finish, woken } = limiterWith(t, { maxInFlight, updateRate });
      const waited = rounds.findIndex((actions, minute) => {
        clock.now = minute * 60_000;
        for (const [what, n] of actions) {
          if (what === 'start') start(`hog/${n}`);
          else if (what === 'finish') finish(`hog/${n}`);
          else if (what === 'hang') limiter.ask(key(`hog/${n}`));
          else limiter.track(key(`hog/${n}`), true, Infinity);
          if (what === 'land') limiter.leave(key(`hog/${n}`), true);
        }
        return minute >= 15 && (woken.includes('quiet/web') || start('quiet/web') === 'go');
      });
      limiter.stop();
      assert.ok(waited >= 15 && (waited - 15) * 60_000 <= DEADLINE, `it started in minute ${waited}`);
    },
  );
  t.doesNotThrow(() => fc.assert(property, SEEDED));
  t.end();
});

t.test('groups take turns in a queue, and one whose work hangs cannot take every worker', (t) => {
  const queue = new FairQueue<string>({ shared: () => 2, most: 3 });
  for (const item of ['a1', 'a2', 'a3']) queue.add('a', item);
  const take = () => queue.take()?.item;
  t.same([take(), take(), take()], ['a1', 'a2', undefined]);
  for (const item of ['b1', 'b2', 'c1']) queue.add(item[0]!, item);
  t.same([take(), take()], ['b1', undefined]);
  queue.done('b');
  t.equal(take(), 'c1');
  t.end();
});
