// An ESLint rule. The plugins that look for cycles pass over imports of types, and those tangle a design just as much.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import ts from 'typescript';

const known = new Map();

function importsOf(file) {
  if (!known.has(file)) {
    const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
    // A command's `import()` of the code that runs it is loaded on use, and is left out.
    const own = ts
      .preProcessFile(text)
      .importedFiles.filter(({ fileName, pos }) => fileName.startsWith('.') && text[pos - 1] !== '(');
    known.set(
      file,
      own.map(({ fileName }) => resolve(dirname(file), fileName)),
    );
  }
  return known.get(file);
}

/** The files on a way from one to the other, or nothing if there is none. */
function wayBetween(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.has(from)) return undefined;
  seen.add(from);
  for (const next of importsOf(from)) {
    const rest = wayBetween(next, to, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}

export const noImportCycles = {
  create: (context) => ({
    'ImportDeclaration, ExportNamedDeclaration[source], ExportAllDeclaration'({ source }) {
      if (!source.value.startsWith('.')) return;
      const way = wayBetween(resolve(dirname(context.filename), source.value), context.filename);
      if (!way) return;
      context.report({
        node: source,
        message: `This import leads back here: ${way.map((file) => basename(file)).join(', ')}.`,
      });
    },
  }),
};
