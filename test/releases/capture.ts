// Builds a released commit, runs it, and keeps what it stores and offers: npm run release:capture -- COMMIT
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { temporaryFolder } from '../../scripts/control-plane/processes.ts';
import { ROOT } from '../../scripts/control-plane/programs.ts';
import { ownPlane, type Build } from '../fixtures/installation.ts';
import { defaultValuesOf, listOffered } from './offered.ts';
import { captureStored, variants, type Stored } from './stored.ts';

function run(cwd: string, program: string, ...args: string[]) {
  return execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] }).trim();
}

function buildCommit(commit: string): Build {
  const folder = temporaryFolder();
  run(ROOT, 'git', 'archive', '--output', join(folder, 'source.tar'), commit);
  run(folder, 'tar', '-xf', 'source.tar');
  run(folder, 'npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit');
  run(folder, 'npm', 'run', 'build');
  return { program: join(folder, 'dist', 'swell.mjs'), chart: join(folder, 'charts', 'swell') };
}

/** One object on each line, which keeps the file short and lets grep find a workload. */
function formatStored({ namespace, hashKeys, ...lists }: Stored) {
  const members = Object.entries(lists).map(
    ([name, objects]) => `"${name}":[\n${objects.map((object) => JSON.stringify(object)).join(',\n')}\n]`,
  );
  return `${JSON.stringify({ namespace, hashKeys }).slice(0, -1)},\n${members.join(',\n')}}`;
}

const [revision, ...extra] = process.argv.slice(2);
if (!revision || extra.length > 0) throw new Error('Usage: npm run release:capture -- COMMIT');
const commit = run(ROOT, 'git', 'rev-parse', '--short=7', '--verify', '--end-of-options', `${revision}^{commit}`);
console.log(`Building ${commit}`);
const build = buildCommit(commit);

console.log('Running it');
const cleanUps: (() => unknown)[] = [];
const owner = { teardown: (cleanUp: () => unknown) => cleanUps.unshift(cleanUp) };
const plane = await ownPlane(owner);
const offered = await listOffered(owner, plane, build);
// An empty list would be met by every later build.
for (const [topic, names] of Object.entries(offered)) if (names.length === 0) throw new Error(`Found no ${topic}.`);
const files = new Map([
  ['offered.json', JSON.stringify(offered, null, 2)],
  ['values.json', JSON.stringify(defaultValuesOf(build), null, 2)],
]);
for (const [name, variant] of Object.entries(variants))
  files.set(
    `stored-${name}.json`,
    formatStored(await captureStored(owner, plane, build, `release-${commit}-${name}`, variant)),
  );
for (const cleanUp of cleanUps) await cleanUp();

const folder = join(ROOT, 'test', 'releases', 'captured', commit);
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const [name, text] of files) writeFileSync(join(folder, name), `${text}\n`);
console.log(`Wrote ${relative(ROOT, folder)}. Run npm test -- test/releases/releases.test.ts, and commit the folder.`);
