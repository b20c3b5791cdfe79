import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT } from './control-plane/programs.ts';

type Tier = 'unit' | 'control-plane';

/** test/node has a runner of its own. */
function tierOf(suite: string): Tier | 'node' {
  if (suite.startsWith('unit/')) return 'unit';
  return suite.startsWith('node/') ? 'node' : 'control-plane';
}

function suitesOf(tier: Tier): string[] {
  return readdirSync(join(ROOT, 'test'), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.test.ts') && tierOf(file) === tier)
    .sort()
    .map((file) => join('test', file));
}

/** Runs the suites that the command line names, or else all of the tier's, and gives the exit status. */
export async function runSuites(tier: Tier, jobs: number, env: NodeJS.ProcessEnv = {}): Promise<number> {
  const args = process.argv.slice(2);
  const suites = args.every((arg) => arg.startsWith('-')) ? suitesOf(tier) : [];
  const tap = spawn(process.execPath, [join(ROOT, 'node_modules/.bin/tap'), `--jobs=${jobs}`, ...args, ...suites], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, ...env },
  });
  process.on('exit', () => tap.kill());

  // Each suite's result, each failure in full, and a count of the assertions.
  let totals: string[] | undefined;
  let inFailure = false;
  for await (const line of createInterface({ input: tap.stdout })) {
    if (/^\s*(not )?ok /.test(line)) inFailure = line.trimStart().startsWith('not');
    if (inFailure || line.startsWith('ok ') || line.includes('# figures:')) console.log(line);
    if (line.trim() === '...') inFailure = false;
    totals = /^# \{ total: \d+, pass: (\d+)(?:, fail: (\d+))?/.exec(line)?.slice(1) ?? totals;
  }
  if (tap.exitCode === null) await once(tap, 'exit');
  console.log(`\n${totals?.[0] ?? 0} passed, ${totals?.[1] ?? 0} failed`);
  return tap.exitCode ?? 1;
}
