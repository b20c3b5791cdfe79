// The client library's loader is not used, because it would act differently from kubectl. It drops as-groups, as-uid,
// as-user-extra and tokenFile, throws if two files define one name, and takes the last file's current context.
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { loadAll, YAMLException } from 'js-yaml';
import { asObject, asObjects } from '../lib/json.ts';
import { messageOf } from '../lib/text.ts';
import { kubectlSchema, pastingFault } from './yaml-schema.ts';

/** A cluster, user or context. Nothing in it is checked until it is used, so an unused one may be incomplete. */
export class Entry {
  readonly fields: Record<string, unknown>;
  readonly file: string;

  constructor(fields: unknown, file: string) {
    this.fields = asObject(fields) ?? {};
    this.file = file;
  }

  /** Nothing for an empty field too. */
  text(field: string): string | undefined {
    return asText(this.fields[field]);
  }

  /** A relative path starts at the file that has the entry. */
  path(field: string): string | undefined {
    const path = this.text(field);
    return path && resolve(dirname(this.file), path);
  }
}

function asText(value: unknown): string | undefined {
  return (typeof value === 'string' && value !== '') || typeof value === 'number' ? String(value) : undefined;
}

function readFile(path: string): Entry {
  let text = '';
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
    const [content] = loadAll(text, null, { schema: kubectlSchema, json: true });
    if (content && !asObject(content)) throw new Error('it is not a YAML mapping: if it is base64, decode it');
    return new Entry(content, path);
  } catch (error) {
    // The parser's own message quotes the file, credentials and all.
    const cause =
      error instanceof YAMLException
        ? `line ${error.mark.line + 1}: ${pastingFault(text, error.mark.line) ?? 'it is not valid YAML: check the indentation and the quotes'}`
        : messageOf(error)
            .replace(/^E[A-Z]+: (.*?), .*/, '$1: check --kubeconfig and KUBECONFIG')
            .replace(/^The encoded data .*/, 'it is not valid utf-8: save it as UTF-8');
    // eslint-disable-next-line preserve-caught-error -- and so would the cause
    throw new Error(`cannot read the kubeconfig ${path}: ${cause}`);
  }
}

/** Several files as one. As in kubectl, the first to define a name wins. */
export class KubeconfigFiles {
  private readonly files: Entry[];

  constructor(paths: readonly string[]) {
    this.files = paths.map(readFile);
  }

  get currentContext(): string | undefined {
    return this.files.map((file) => file.text('current-context')).find(Boolean);
  }

  all(kind: 'cluster' | 'user' | 'context'): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    for (const { fields, file } of this.files) {
      for (const item of asObjects(fields[`${kind}s`])) {
        const name = asText(item.name) ?? '';
        if (!entries.has(name)) entries.set(name, new Entry(item[kind], file));
      }
    }
    return entries;
  }
}
