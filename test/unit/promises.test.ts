import fc from 'fast-check';
import { describe, histories, type History } from '../simulator/history.ts';
import { judge, promises } from '../simulator/promises.ts';
import { scenario } from '../simulator/scenario.ts';

// For a longer search: SWELL_HISTORIES=2000 SWELL_HISTORY_SEED=1 npm run test:unit -- test/unit/promises.test.ts

const seed = Number(process.env.SWELL_HISTORY_SEED ?? 20_261_229);
const numRuns = Number(process.env.SWELL_HISTORIES ?? 20);

// The five properties draw the same histories, so each is played only once.
const verdicts = new Map<string, ReturnType<typeof judge>>();
function verdictOn(history: History) {
  const story = describe(history);
  if (!verdicts.has(story)) verdicts.set(story, judge(history));
  return verdicts.get(story)!;
}

for (const promise of promises) {
  scenario(promise, (t) => {
    const property = fc.property(histories, (history) => !verdictOn(history).breaches.has(promise));
    const { failed, counterexample, errorInstance } = fc.check(property, { seed, numRuns });
    const [history] = counterexample ?? [];
    const verdict = history && verdicts.get(describe(history));
    t.notOk(failed, `in ${numRuns} histories from the seed ${seed}`, {
      history: history && describe(history),
      breach: verdict?.breaches.get(promise) ?? errorInstance,
      events: verdict?.events.join('\n'),
    });
  });
}
