import { parseJsonObject } from '../../../lib/json.ts';
import type { Path } from './check.ts';
import { countMatches, ManifestError, lineAt, MAX_DEPTH, type Budget } from './limits.ts';
import { lineInYaml, parseYaml, type ParsedYaml } from './yaml-dialect.ts';

export interface Document {
  value: unknown;
  /** The line of the file, from 0, that a field is on. */
  lineOf: (path: Path) => number;
}

interface Piece {
  text: string;
  start: number;
}

// As in kubectl, the file is cut before it is parsed. A `---` that follows a directive belongs to it.
const YAML_SEPARATOR = /^---(?<!^%.*\n---)(?:[ \t]*(?:#.*)?$\n?\uFEFF?|(?=[ \t]))/gm;
const JSON_SEPARATOR = /(?<=\})\s*\n(?=\{)/g;

function* cut(text: string, separator: RegExp): Generator<Piece> {
  let start = 0;
  for (const match of text.matchAll(separator)) {
    yield { text: text.slice(start, match.index), start };
    start = match.index + match[0].length;
  }
  yield { text: text.slice(start), start };
}

/** Nothing if it is no JSON, or might be over the limit: the YAML parser knows lines, and can stop half way. */
function parseJson(text: string, budget: Budget): ParsedYaml | undefined {
  if (!/^\s*\{/.test(text) || 2 * countMatches(text, /[,{[]/) > budget.values) return undefined;
  const value = parseJsonObject(text);
  return value && { values: [value], lineOf: (path) => lineInYaml(text, path) };
}

/** Pays for a value as it is with its aliases expanded, and refuses what JSON could not hold. */
function weigh(value: unknown, budget: Budget, path: Path): void {
  const key = path.at(-1);
  budget.spendValue(value, (typeof key === 'string' ? key.length : 0) + (typeof value === 'string' ? value.length : 0));
  if (typeof value !== 'object' || value === null) return;
  if (path.length > MAX_DEPTH) throw new ManifestError('it is nested too deeply, or an alias is inside its own anchor');
  // This is what the parser makes of the inner braces of {{ name }}.
  if (Object.hasOwn(value, '[object Object]'))
    throw new ManifestError('a key is a mapping: render the template first, or quote the value', [...path]);
  for (const step of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    path.push(step);
    weigh((value as Record<string, unknown>)[step], budget, path);
    path.pop();
  }
}

/** The documents of a YAML file, or JSON objects in a row as `jq` prints them, one at a time. Empty ones are left out. */
export function* documentsIn(file: string, budget: Budget): Generator<Document> {
  const isJson = /^\s*\{\s*"/.test(file) && !/^---/m.test(file);
  for (const { text, start } of cut(file, isJson ? JSON_SEPARATOR : YAML_SEPARATOR)) {
    let parsed: ParsedYaml | undefined;
    const lineOf = (at: Path | number): number =>
      lineAt(file, start) + (typeof at === 'number' ? at : (parsed?.lineOf(at) ?? 0));
    try {
      parsed = parseJson(text, budget) ?? parseYaml(text, budget);
      for (const value of parsed.values) weigh(value, budget, []);
    } catch (error) {
      if (error instanceof ManifestError) error.at = lineOf(error.at);
      throw error;
    }
    for (const value of parsed.values) if (value !== null) yield { value, lineOf };
  }
}
