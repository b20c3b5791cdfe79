import { withRunning, type Contender, type Running } from './contenders.ts';
import type { Figures, Results } from './results.ts';
import { times, WrongRollouts, type Site } from './site.ts';

interface Comparison {
  /** Wave's webhook is on. */
  admission?: boolean;
  /** A first run, not measured, lets a contender stamp what it finds. */
  prime?: boolean;
  /** Contenders take turns, so that a slow spell of the machine hits all alike. Only for a small fleet: Wave restamps it every turn. */
  alternate?: boolean;
}

const TOO_LONG_TO_REPEAT = 120_000;

/** One run of the benchmarks: who takes part, and what has been measured. */
export class Bench {
  readonly results: Results = {};
  readonly contenders: readonly Contender[];
  readonly repeats: number;

  constructor(contenders: readonly Contender[], repeats: number) {
    this.contenders = contenders;
    this.repeats = repeats;
  }

  note(load: string, name: string, figures: Figures): void {
    console.error(
      `  ${load}, ${name}: ${Object.entries(figures)
        .map(([measure, value]) => `${measure} ${value.toPrecision(3)}`)
        .join(', ')}`,
    );
    for (const [measure, value] of Object.entries(figures)) {
      const row = ((this.results[load] ??= {})[measure] ??= {});
      row[name] = [...(Array.isArray(row[name]) ? row[name] : []), Number(value.toPrecision(4))];
    }
  }

  /** Measures each contender in a new process for each repeat. */
  async compare(
    load: string,
    site: Site,
    names: readonly Contender['name'][],
    measure: (running: Running, contender: Contender) => Promise<Figures>,
    { admission = false, prime = false, alternate = false }: Comparison = {},
  ): Promise<void> {
    const groups = names.map((name) => this.contenders.filter((one) => one.name === name));
    const turns = (alternate ? [groups.flat()] : groups).flatMap((group) => times(this.repeats, () => group).flat());
    const finished = new Set<Contender>();
    for (const [turn, contender] of turns.entries()) {
      if (finished.has(contender)) continue;
      const { name, column = name } = contender;
      const measureOnce = async (running: Running): Promise<void> => {
        const began = performance.now();
        this.note(load, column, await measure(running, contender));
        if (performance.now() - began > TOO_LONG_TO_REPEAT) finished.add(contender);
      };
      try {
        if (prime && turns[turn - 1] !== contender) await withRunning(site, contender, () => Promise.resolve());
        await withRunning(site, contender, measureOnce, admission);
      } catch (error) {
        if (!(error instanceof WrongRollouts)) throw error;
        finished.add(contender);
        const measures = (this.results[load] ??= { rollouts: {} });
        for (const row of Object.values(measures)) row[column] = error.message;
      }
    }
  }
}
