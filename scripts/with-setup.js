// Installs the packages if they are missing or out of date, builds, and then runs a TypeScript script in this
// process. It is plain JavaScript because on a fresh clone nothing is installed yet.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  const { status } = spawnSync('npm', ['ci', '--include=dev', '--ignore-scripts'], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}
await import('./build.js');
(await import('tsx/esm/api')).register();
const [script] = process.argv.splice(2, 1);
try {
  await import(pathToFileURL(resolve(script)).href);
} catch (error) {
  console.error(`\n${error.message}`);
  process.exit(1);
}
