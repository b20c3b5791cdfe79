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
