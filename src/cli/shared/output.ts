import { stripVTControlCharacters } from 'node:util';
import picocolors from 'picocolors';
import { printable, printableJson } from '../../lib/text.ts';

const colours = picocolors.createColors(Boolean(process.stdout.isTTY as boolean | undefined) && !process.env.NO_COLOR);
const tones: [RegExp, (text: string) => string][] = [
  [/^(Current|stamped|release|complete)$/, colours.green],
  [/^(Failed|RolledBack|Blocked|Held|held|block|hold|missing|certain|rejected|failed|rolled-back)$/, colours.red],
  [/^(Pending|Stale|stale|likely|changed|unknown)$/, colours.yellow],
  [/^(Rolling|roll)$/, colours.cyan],
];

/** Colours a phase, an action or a child's state, on a terminal. */
export function tone(word: string): string {
  return tones.find(([pattern]) => pattern.test(word))?.[1](word) ?? word;
}

export function diffTone(line: string): string {
  if (/^(---|\+\+\+|@@) /.test(line)) return colours.bold(line);
  return line.startsWith('-') ? colours.red(line) : line.startsWith('+') ? colours.green(line) : line;
}

export function print(lines: readonly string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
}

export function printItems(items: readonly object[], more: object = {}): void {
  print([printableJson(JSON.stringify({ items, ...more }, undefined, 2))]);
}

/** One line that is written over, on a terminal alone. An empty text clears it. */
export function progress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\u001b[K${printable(text).slice(0, process.stderr.columns - 1)}`);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Everything that is not a result goes to standard error. */
export function remark(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function table(rows: readonly (readonly string[])[]): string[] {
  const width = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_, column) => rows.reduce((most, row) => Math.max(most, width(row[column])), 0));
  return rows.map((row) =>
    row
      .map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - width(cell)))
      .join('   ')
      .trimEnd(),
  );
}

export function tree(root: string, branches: readonly (readonly string[])[]): string[] {
  return [root, ...table(branches).map((line, index) => `${index === branches.length - 1 ? '└─' : '├─'} ${line}`)];
}
