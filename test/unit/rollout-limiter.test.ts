import t from 'tap';
import { RolloutLimiter } from '../../src/controller/rollout-limiter.ts';

const inFlight = new Set(['busy']);
const woken: string[] = [];
const limiter = new RolloutLimiter(
  { updateRate: 0, updateBurst: 1, maxInFlight: 1 },
  { inFlight, wake: (key) => woken.push(key), now: () => 0 },
);

t.same(
  ['c', 'a', 'gone', 'b', 'a', 'c'].map((key) => limiter.ask(key)),
  Array(6).fill('cap'),
);
t.equal(limiter.ask('busy'), 'go', 'one that has a place keeps it');
limiter.leave('gone', false);
inFlight.clear();
limiter.leave('busy', true);
t.same([woken, limiter.ask('late')], [['c'], 'cap'], 'a freed place is kept for the first in line');
for (const key of ['c', 'a', 'b']) limiter.leave(key, true);
t.same(woken, ['c', 'a', 'b', 'late'], 'first come, first served');
