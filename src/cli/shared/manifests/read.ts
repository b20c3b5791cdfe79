import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isNode, parseAllDocuments, type Document } from 'yaml';
import type { KubeObject } from '../../../core/model/objects.ts';
import { asObject, parseJsonObject } from '../../../lib/json.ts';
import { messageOf } from '../../../lib/text.ts';
import { UsageError } from '../flags/flag.ts';
import { describeFlaw, findFlaw, type Path } from './check.ts';
import { causes, kubectlYaml, prepareAliases, YamlError } from './yaml-dialect.ts';

const MAX_BYTES = 64 * 1024 * 1024;

interface Parsed {
  value: unknown;
  offsetOf: (path: Path) => number;
}

/** What is left of the limit, for all files together. */
interface Budget {
  bytes: number;
}

async function expand(path: string, recursive: boolean): Promise<string[]> {
  if (path === '-' || !(await stat(path)).isDirectory()) return [path];
  const names = (await readdir(path, { recursive })).filter((name) => /\.(ya?ml|json)$/i.test(name));
  if (names.length === 0) throw new Error('the folder has no .yaml, .yml or .json file');
  return names.sort().map((name) => join(path, name));
}

async function readText(path: string, budget: Budget): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
    if ((budget.bytes -= chunk.length) < 0) throw new Error('the input is over the limit of 64 MiB');
    chunks.push(chunk);
  }
  return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)).replace(/\r\n?/g, '\n');
}

/** One object or several in a row, as `jq` prints them. Anything else is left to the YAML parser, which knows lines. */
function parseJson(text: string): Parsed[] | undefined {
  let end = 0;
  const parsed = text.split(/(?<=\}\n)(?=\{)/).map((piece): Parsed => {
    const start = end;
    end += piece.length;
    const follow = (offset: number, step: Path[number]): number =>
      Math.max(offset, text.indexOf(`${JSON.stringify(step)}:`, offset));
    return { value: parseJsonObject(piece), offsetOf: (path) => path.reduce(follow, start) };
  });
  return parsed.every(({ value }) => value) ? parsed : undefined;
}

function offsetIn(document: Document, path: Path): number {
  const node = path.length > 0 ? document.getIn(path, true) : document.contents;
  return (isNode(node) ? node.range?.[0] : undefined) ?? (path.length > 0 ? offsetIn(document, path.slice(0, -1)) : 0);
}

function parseYaml(text: string, budget: Budget): Parsed[] {
  return Array.from(parseAllDocuments(text, kubectlYaml) as Document.Parsed[], (document) => {
    const [error] = document.errors;
    if (error) throw new YamlError(causes[error.code] ?? `it is not valid YAML (${error.code})`, error.pos[0]);
    budget.bytes -= prepareAliases(document, budget.bytes);
    try {
      return { value: document.toJS({ maxAliasCount: -1 }) as unknown, offsetOf: (path) => offsetIn(document, path) };
    } catch {
      throw new YamlError('a merge key (<<) is not given a mapping', document.range[0]);
    }
  });
}

function flatten({ value, offsetOf }: Parsed): KubeObject[] {
  if (value === null) return [];
  const { kind, apiVersion, items } = asObject(value) ?? {};
  if (typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || kind === 'List')) {
    // The items of a ConfigMapList and its like do not say what they are.
    const implied = kind === 'List' ? undefined : { apiVersion, kind: kind.slice(0, -4) };
    return (Array.isArray(items) ? items : []).flatMap((item: unknown, index) =>
      flatten({
        value: asObject(item) ? { ...implied, ...asObject(item) } : item,
        offsetOf: (path) => offsetOf(['items', index, ...path]),
      }),
    );
  }
  const flaw = findFlaw(value);
  if (flaw) throw new YamlError(describeFlaw(flaw), offsetOf(flaw.path));
  return [value as KubeObject];
}

/** Every object in the files, in order. An error names the file, the line and the cause, and shows no value. */
export async function readManifests(paths: readonly string[], recursive: boolean): Promise<KubeObject[]> {
  if (paths.length === 0) throw new UsageError('name a file with -f, or use -f - for standard input');
  const budget = { bytes: MAX_BYTES };
  const inFile = async <T>(path: string, work: Promise<T>): Promise<T> =>
    work.catch((error: unknown) => {
      throw new Error(
        `${path === '-' ? 'standard input' : path}: ${messageOf(error).replace(/^E[A-Z]+: |, \w+ '.*'$/g, '')}`,
      );
    });
  // All are read before any is parsed, so that too much input is refused at once.
  const texts: [string, string][] = [];
  for (const given of paths) {
    for (const path of await inFile(given, expand(given, recursive)))
      texts.push([path, await inFile(path, readText(path, budget))]);
  }
  return texts.flatMap(([path, text]) => {
    try {
      return (parseJson(text) ?? parseYaml(text, budget)).flatMap(flatten);
    } catch (error) {
      const line = text.slice(0, error instanceof YamlError ? error.offset : 0).split('\n').length;
      throw new Error(`${path === '-' ? 'standard input' : path}:${line}: ${messageOf(error)}`, { cause: error });
    }
  });
}
