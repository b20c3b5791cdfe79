import { loadAll, YAMLException, type EventType, type State } from 'js-yaml';
import { kubectlSchema, MERGE_TAG, pastingFault } from '../../../kube/yaml-schema.ts';
import { asObject } from '../../../lib/json.ts';
import type { Path } from './check.ts';
import {
  countMatches,
  LimitError,
  lineAt,
  ManifestError,
  MAX_DEPTH,
  MAX_LINES,
  MAX_VALUES,
  weightOf,
  type Budget,
} from './limits.ts';

type NodeState = State & { tag?: string | null };
type Listener = (event: EventType, state: NodeState) => void;

/** Each respelling parses the document again. This many characters bound the time that it takes. */
const MAX_PARSED_AGAIN = 16 * 1024 * 1024;

/** In swell's own words, because some of the parser's reasons quote the file. */
const causes: [RegExp, string][] = [
  [/escape sequence|hexadecimal/, 'a quoted string has an invalid escape: double the backslash, or use single quotes'],
  [/alias/, 'an alias has no anchor before it: quote a value that starts with *'],
  [/^tab char/, 'a tab is used to indent: use spaces'],
  [/quoted scalar/, 'a quote is not closed'],
  [/flow collection/, 'a bracket is not closed, or a comma is missing'],
  [
    /^bad indentation/,
    'a value holds ": " or starts with a reserved character and needs quotes, or the indentation is wrong',
  ],
  [/block mapping|mapping pair/, 'a key has no colon and space after it, here or on the line before'],
  [/^cannot merge/, 'a merge key (<<) is not given a mapping'],
  [/non-printable|null byte|JSON character/, 'there is a control character: remove it, or escape it in double quotes'],
  [/^nesting/, 'it is nested too deeply'],
  [/inside keys/, 'a key is a mapping or a list: render the template first'],
  [/line break is expected|block scalar/, 'the text of a | or > block has to start on the next line, indented'],
  [/tag/, 'a tag is not valid: quote a value that starts with !'],
  [/^end of the stream/, 'there is unexpected text: check the indentation and the quotes'],
];

function load(text: string, listener: Listener): unknown[] {
  // `json` lets the later of two equal keys win. The typings lack the two limits.
  const options = { schema: kubectlSchema, json: true, listener, maxDepth: MAX_DEPTH, maxTotalMergeKeys: MAX_VALUES };
  return loadAll(text, null, options);
}

function endsKey({ input, position }: State): boolean {
  while (input[position] === ' ' || input[position] === '\t') position++;
  return input[position] === ':';
}

/** Lets a `<<` win over the keys before it, as it does in kubectl, against the specification. */
function mergingAsKubectl(): Listener {
  const merges = new Map<number, { winners: Map<string, unknown>; valueIsNext: boolean }>();
  let depth = 0;
  return (event, state) => {
    if (event === 'open') {
      depth++;
      return;
    }
    const result: unknown = state.result;
    for (const [key, value] of merges.get(depth)?.winners ?? [])
      Object.defineProperty(result, key, { value, enumerable: true, writable: true, configurable: true });
    merges.delete(depth--);

    const merge = merges.get(depth);
    if (merge?.valueIsNext) {
      merge.valueIsNext = false;
      for (const source of [result].flat().reverse())
        for (const [key, value] of Object.entries(asObject(source) ?? {})) merge.winners.set(key, value);
    } else if (state.tag === MERGE_TAG && endsKey(state))
      merges.set(depth, { winners: merge?.winners ?? new Map<string, unknown>(), valueIsNext: true });
    else if (merge && endsKey(state)) merge.winners.delete(String(result));
  };
}

/** Stops the parser when it has built too much. `starts` has the nodes that are open. */
function measuring(budget: Budget, starts: number[]): Listener {
  let values = 0;
  let last: unknown;
  return (event, state) => {
    if (event === 'open') {
      starts.push(state.position);
      return;
    }
    starts.pop();
    const result: unknown = state.result;
    // A collection that was first tried as a key is reported twice.
    const repeated = weightOf(result) > 1 && result === last;
    if (!repeated && !endsKey(state)) budget.expectValues((values += weightOf(result)));
    last = result;
    // Reading a character makes V8 join the pieces, which take several times the room of the text.
    if (typeof result === 'string') result.charCodeAt(0);
  };
}

/** The same meaning on the same lines, if the parser has stopped at something that go-yaml lets pass. */
function respell(text: string, { reason, mark: { position } }: YAMLException, nodeStart: number): string | undefined {
  const lineStart = (offset: number): number => text.lastIndexOf('\n', offset - 1) + 1;
  const insert = (spaces: number): string => text.slice(0, position) + ' '.repeat(spaces) + text.slice(position);
  const beginsLine = /^ *$/.test(text.slice(lineStart(position), position));
  const character = text[position] ?? '';
  if (reason === 'unknown escape sequence' && character === "'")
    return text.slice(0, position - 1) + text.slice(position);
  if (reason === 'a line break is expected' && character === '#') return insert(1);
  // The header of a block on a line of its own, level with its key.
  if (
    reason.startsWith('bad indentation') &&
    beginsLine &&
    /^[|>]$/.test(character) &&
    /:\s*$/.test(text.slice(Math.max(0, position - 200), position))
  ) {
    const keyIndent = text.slice(lineStart(text.lastIndexOf(':', position))).search(/[^ -]/);
    if (position - lineStart(position) === keyIndent) return insert(1);
  }
  // Unquoted text in brackets that goes on in a line which is not indented as far as the brackets.
  const lacking = nodeStart - lineStart(nodeStart) + 1 - (position - lineStart(position));
  return reason.startsWith('missed comma') && beginsLine && lacking > 0 ? insert(lacking) : undefined;
}

export interface ParsedYaml {
  values: unknown[];
  /** The line, from 0, to which a path leads. */
  lineOf: (path: Path) => number;
}

/** Parses the text between two `---` lines. */
export function parseYaml(given: string, budget: Budget): ParsedYaml {
  // The parser holds a piece for each line and escape of a string until the string ends.
  if (given.length > MAX_LINES && countMatches(given, /[\n\\]|''/) > MAX_LINES)
    throw new LimitError('a document is over the limit of 5 million lines and escapes');
  let text = given;
  for (let parsed = 0; ; parsed += text.length) {
    const starts: number[] = [];
    const [measure, merge] = [measuring(budget, starts), text.includes('<<') ? mergingAsKubectl() : undefined];
    try {
      const values = load(text, (event, state) => {
        merge?.(event, state);
        measure(event, state);
      });
      return { values, lineOf: (path) => lineInYaml(text, path) };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const nodeStart = contentAt(text, starts.at(-1) ?? 0);
      const respelled = parsed < MAX_PARSED_AGAIN ? respell(text, error, nodeStart) : undefined;
      if (respelled === undefined) {
        const cause = causes.find(([pattern]) => pattern.test(error.reason))?.[1] ?? 'it is not valid YAML';
        // What is never closed is noticed only at the end, far from the mistake.
        const offset = error.reason.startsWith('unexpected end') ? nodeStart : error.mark.position;
        const line = lineAt(text, Math.min(offset, text.trimEnd().length));
        throw new ManifestError(pastingFault(text, line) ?? cause, line);
      }
      text = respelled;
    }
  }
}

/** Past spaces, comments, anchors and tags. */
function contentAt(text: string, position: number): number {
  const lead = /(?:\s+|#.*|[&!]\S*)*/y;
  lead.lastIndex = position;
  return position + (lead.exec(text)?.[0].length ?? 0);
}

/** Where a path leads, or its longest part that exists. It parses again, so that good input pays nothing for it. */
export function lineInYaml(text: string, path: Path): number {
  // `steps` is how much of the path leads to a node, and is missing for a node off the path.
  const open: { steps?: number; start: number; children: number; key?: string }[] = [];
  let best = { steps: 0, offset: contentAt(text, 0) };
  load(text, (event, state) => {
    if (event === 'close') {
      open.pop();
      const parent = open.at(-1);
      if (parent) parent.key = endsKey(state) ? String(state.result) : undefined;
      return;
    }
    const parent = open.at(-1);
    const start = contentAt(text, state.position);
    let steps = parent ? undefined : 0;
    if (parent?.steps !== undefined) {
      const wanted = path[parent.steps];
      if (start === parent.start) steps = parent.steps;
      else if (wanted !== undefined && wanted === (parent.key ?? parent.children)) steps = parent.steps + 1;
      parent.children++;
    }
    if (steps !== undefined && steps > best.steps) best = { steps, offset: state.position };
    open.push({ steps, start, children: 0 });
  });
  return lineAt(text, best.offset);
}
