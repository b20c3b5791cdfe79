import { withRunning, type Contender, type Running } from './contenders.ts';
import { WrongRollouts, type Site } from './site.ts';

/** By load, measure and contender: a number for each repeat, or why the contender failed the load. */
export type Results = Record<string, Record<string, Record<string, number[] | string | undefined>>>;
export type Figures = Record<string, number>;

export function quantile(values: readonly number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(q * values.length) - 1)] ?? NaN;
}

export function median(values: number[] | string | undefined): number {
  if (!Array.isArray(values)) return NaN;
  // With an even count, halfway between the middle two.
  return (quantile(values, 0.5) + quantile(values, 0.5 + 0.25 / values.length)) / 2;
}

const TOO_LONG_TO_REPEAT = 60_000;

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

  /** Each contender in turn, in a new process for each repeat. A first run, not measured, lets it stamp what it finds. */
  async compare(
    load: string,
    site: Site,
    names: readonly Contender['name'][],
    measure: (running: Running, contender: Contender) => Promise<Figures>,
    { admission = false, prime = false } = {},
  ): Promise<void> {
    for (const contender of names.flatMap((name) => this.contenders.filter((one) => one.name === name))) {
      try {
        if (prime) await withRunning(site, contender, () => Promise.resolve());
        for (let repeat = 0, took = 0; repeat < this.repeats && took < TOO_LONG_TO_REPEAT; repeat++) {
          const began = performance.now();
          this.note(
            load,
            contender.name,
            await withRunning(site, contender, (running) => measure(running, contender), admission),
          );
          took = performance.now() - began;
        }
      } catch (error) {
        if (!(error instanceof WrongRollouts)) throw error;
        const measures = (this.results[load] ??= { rollouts: {} });
        for (const row of Object.values(measures)) row[contender.name] = error.message;
      }
    }
  }
}
