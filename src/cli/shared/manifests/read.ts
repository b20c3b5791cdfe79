import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import type { KubeObject } from '../../../core/workload/objects.ts';
import { asObject } from '../../../lib/json.ts';
import { listSome, messageOf } from '../../../lib/text.ts';
import { UsageError } from '../flags/flag.ts';
import { remark } from '../output.ts';
import {
  failsAsTemplate,
  isChartTemplate,
  isKustomizationFile,
  isKustomizeConfig,
  kustomizeInputs,
  meantAsManifest,
  reasons,
  resemblesManifest,
} from './bystanders.ts';
import { describeFlaw, findFlaw, isEncrypted } from './check.ts';
import { documentsIn, type Document } from './documents.ts';
import { Budget, LimitError, ManifestError } from './limits.ts';

interface File {
  path: string;
  text: string;
  /** The user named its folder, and not the file. */
  found: boolean;
}

/** The objects in a file, or the reason to skip it. */
type Content = KubeObject[] | string;

const LARGE_INPUT = 4 * 1024 * 1024;
const MOST_NAMED_IN_A_NOTE = 20;

function nameOf(path: string): string {
  return path === '-' ? 'standard input' : path;
}

async function filesIn(folder: string, recursive: boolean, mayBeEmpty: boolean): Promise<string[]> {
  const files: string[] = [];
  for (const name of (await readdir(folder, { recursive })).sort()) {
    // macOS and Emacs leave files such as ._app.yaml and .#app.yaml beside the real one.
    if (!/\.(ya?ml|json)$/i.test(name) || /^\.[_#]/.test(basename(name))) continue;
    const path = join(folder, name);
    // A file that cannot be looked at is kept, so that reading it fails under its own name.
    if (!(await stat(path).catch(() => undefined))?.isDirectory()) files.push(path);
  }
  if (files.length > 0) return files;
  // A folder whose files are all deeper down is not empty: -R was forgotten.
  if (mayBeEmpty && (recursive || (await filesIn(folder, true, true)).length === 0)) return [];
  throw new Error(`the folder has no .yaml, .yml or .json file${recursive ? '' : ': add -R for the folders in it'}`);
}

async function readText(path: string, budget: Budget): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
    budget.spendBytes(chunk.length);
    chunks.push(chunk);
  }
  return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)).replace(/\r\n?/g, '\n');
}

async function readFiles(
  paths: readonly string[],
  recursive: boolean,
  mayBeEmpty: boolean,
  budget: Budget,
): Promise<File[]> {
  const files: File[] = [];
  for (const given of paths) {
    let path = given;
    try {
      const found = given !== '-' && (await stat(given)).isDirectory();
      for (path of found ? await filesIn(given, recursive, mayBeEmpty) : [given])
        files.push({ path, found, text: await readText(path, budget) });
    } catch (error) {
      const cause = messageOf(error)
        .replace(/^E[A-Z]+: |, \w+ '.*'$/g, '')
        .replace(/^The encoded data .*/, 'it is not valid utf-8: save it as UTF-8');
      throw new Error(`${nameOf(path)}: ${cause}`, { cause: error });
    }
  }
  return files;
}

function* objectsIn({ value, lineOf }: Document): Generator<KubeObject> {
  if (value === null) return;
  const { kind, apiVersion, items, sops } = asObject(value) ?? {};
  if (typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || kind === 'List')) {
    // The items of a ConfigMapList and its like do not say what they are, and SOPS marks only the list.
    const implied = {
      ...(kind !== 'List' && { apiVersion, kind: kind.slice(0, -4) }),
      ...(asObject(sops) && { sops }),
    };
    for (const [index, item] of (Array.isArray(items) ? (items as unknown[]) : []).entries()) {
      const whole = asObject(item) ? { ...implied, ...asObject(item) } : item;
      yield* objectsIn({ value: whole, lineOf: (path) => lineOf(['items', index, ...path]) });
    }
    return;
  }
  const flaw = findFlaw(value);
  if (flaw) throw new ManifestError(describeFlaw(flaw), lineOf(flaw.path));
  yield value as KubeObject;
}

/** A file in a folder is skipped only if nothing in it is meant as a manifest. Beside one, a stray document is a fault. */
function contentOf({ path, text, found }: File, budget: Budget): Content {
  const objects: KubeObject[] = [];
  let stray: Document | undefined;
  let meant = !found;
  try {
    for (const document of documentsIn(text, budget)) {
      if (path !== '-' && isKustomizeConfig(document.value) && !meant) return reasons.kustomize;
      if (path !== '-' && isKustomizeConfig(document.value) && isKustomizationFile(path))
        throw new ManifestError('it is a kustomization: pipe in the output of kubectl kustomize');
      meant ||= meantAsManifest(path, document.value);
      if (!meant) stray ??= document;
      else
        for (const one of stray ? [stray, document] : [document])
          for (const object of objectsIn(one)) objects.push(object);
    }
    return stray && !meant ? reasons.other : objects;
  } catch (error) {
    const line = error instanceof ManifestError && typeof error.at === 'number' ? error.at : 0;
    if (found && error instanceof ManifestError && !(error instanceof LimitError)) {
      if (failsAsTemplate(text, line)) return reasons.template;
      if (!meant && !resemblesManifest(text)) return reasons.other;
    }
    const place = error instanceof LimitError ? '' : `:${line + 1}`;
    throw new Error(`${nameOf(path)}${place}: ${messageOf(error)}`, { cause: error });
  }
}

/** The kustomizations that were found in folders, and the patches and other files that they use. */
function kustomizeFiles(files: readonly File[], budget: Budget): Set<string> {
  const used = ({ path, text }: File): string[] => {
    try {
      return [...documentsIn(text, budget)].flatMap(({ value }) =>
        // People also give that name to a file with Flux's Kustomization in it.
        isKustomizeConfig(value) || !asObject(value)?.apiVersion
          ? [resolve(path), ...kustomizeInputs(path, value)]
          : [],
      );
    } catch {
      // It is then read like any other file, which reports the fault.
      return [];
    }
  };
  return new Set(files.filter(({ path, found }) => found && isKustomizationFile(path)).flatMap(used));
}

/** Every object in the files, in order. An error names the file, the line and the cause, and shows no value. */
export async function readManifests(
  paths: readonly string[],
  recursive: boolean,
  { mayBeEmpty = false } = {},
): Promise<KubeObject[]> {
  if (paths.length === 0) throw new UsageError('name a file with -f, or use -f - for standard input');
  const budget = new Budget();
  // All are read before any is parsed, so that too much input is refused at once.
  const files = await readFiles(paths, recursive, mayBeEmpty, budget);
  // Left to itself, V8 lets a large heap grow to four times what is in use before it collects.
  if (files.reduce((sum, { text }) => sum + text.length, 0) > LARGE_INPUT)
    setFlagsFromString('--heap-growing-percent=20');
  const all = new Set(files.map(({ path }) => resolve(path)));
  const forKustomize = kustomizeFiles(files, budget);
  const reasonToSkip = ({ path, text, found }: File): string | undefined => {
    if (!found) return undefined;
    if (forKustomize.has(resolve(path))) return reasons.kustomize;
    return isChartTemplate(path, text, all) ? reasons.template : undefined;
  };

  const contents = files.map((file) => ({ path: file.path, content: reasonToSkip(file) ?? contentOf(file, budget) }));
  const note = (applies: (content: Content) => boolean, sentence: (names: string) => string): void => {
    const names = contents.filter(({ content }) => applies(content)).map(({ path }) => nameOf(path));
    if (names.length > 0) remark(sentence(listSome(names, MOST_NAMED_IN_A_NOTE)));
  };
  for (const reason of Object.values(reasons))
    note(
      (content) => content === reason,
      (names) => `Skipped ${names}: ${reason}.`,
    );
  note(
    (content) =>
      Array.isArray(content) && content.some(({ kind, metadata }) => [kind, metadata?.name].some(isEncrypted)),
    (names) =>
      `SOPS has encrypted even the kind or name in ${names}: to include it, pipe in the output of sops decrypt.`,
  );
  return contents.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
}
