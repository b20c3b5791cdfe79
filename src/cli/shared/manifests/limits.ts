import type { Path } from './check.ts';

const MAX_BYTES = 64 * 1024 * 1024;
// Bytes alone do not bound memory: three of them make an empty mapping, which takes 64.
export const MAX_VALUES = 10_000_000;
export const MAX_LINES = 5_000_000;
export const MAX_DEPTH = 1000;

/** A fault in a file, on a line, counted from 0, or at a path in a document. */
export class ManifestError extends Error {
  at: number | Path;

  constructor(message: string, at: number | Path = 0) {
    super(message);
    this.at = at;
  }
}

/** Unlike other faults, this one is never a reason to skip a file. */
export class LimitError extends ManifestError {
  constructor(what: string) {
    super(`${what}: pass fewer or smaller files at a time`);
  }
}

/** A mapping or a list counts as two values. */
export function weightOf(value: unknown): number {
  return typeof value === 'object' && value !== null ? 2 : 1;
}

/** What is left of the limits, for all files together. */
export class Budget {
  private bytes = MAX_BYTES;
  private characters = MAX_BYTES;
  values = MAX_VALUES;

  spendBytes(count: number): void {
    if ((this.bytes -= count) < 0) throw new LimitError('the input is over the limit of 64 MiB');
  }

  /** For a parser, to stop before it has built too much. */
  expectValues(count: number): void {
    if (count > this.values)
      throw new LimitError('the input or its aliases expand past the limit of 10 million values');
  }

  /** One value. What an alias stands for is paid for each time that it is used. */
  spendValue(value: unknown, characters: number): void {
    this.expectValues(weightOf(value));
    this.values -= weightOf(value);
    if ((this.characters -= characters) < 0) throw new LimitError('its aliases expand past the limit of 64 MiB');
  }
}

/** Counts without making a list of the matches. */
export function countMatches(text: string, pattern: RegExp): number {
  const search = new RegExp(pattern, 'g');
  let count = 0;
  while (search.test(text)) count++;
  return count;
}

/** From 0. */
export function lineAt(text: string, offset: number): number {
  return countMatches(text.slice(0, offset), /\n/);
}
