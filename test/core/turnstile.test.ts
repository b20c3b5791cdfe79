import t from 'tap';
import { Turnstile } from '../../src/controller/turnstile.ts';

const inFlight = new Set(['busy']);
const woken: string[] = [];
const turnstile = new Turnstile(
  { updateRate: 0, updateBurst: 1, maxInFlight: 1 },
  { inFlight, wake: (key) => woken.push(key), now: () => 0 },
);

t.same(
  ['c', 'a', 'gone', 'b', 'a', 'c'].map((key) => turnstile.ask(key)),
  Array(6).fill('cap'),
);
t.equal(turnstile.ask('busy'), 'go', 'one that has a place keeps it');
turnstile.leave('gone', false);
inFlight.clear();
turnstile.leave('busy', true);
t.same([woken, turnstile.ask('late')], [['c'], 'cap'], 'a freed place is kept for the first in line');
for (const key of ['c', 'a', 'b']) turnstile.leave(key, true);
t.same(woken, ['c', 'a', 'b', 'late'], 'first come, first served');
