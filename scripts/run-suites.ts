import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import manifest from '../package.json' with { type: 'json' };
import { bundleSuites } from './bundle-suites.ts';
import { ROOT } from './control-plane/programs.ts';

type Tier = 'unit' | 'control-plane';

export interface Run {
  /** How many suites run at once. */
  jobs: number;
  /** The suites whose paths match start before the others, in this order. */
  first?: readonly RegExp[];
  env?: NodeJS.ProcessEnv;
}

interface Result {
  passed: number;
  failed: number;
}

/** test/node has a runner of its own. */
function tierOf(suite: string): Tier | 'node' {
  const path = relative(ROOT, suite);
  if (path.startsWith('test/unit/')) return 'unit';
  return path.startsWith('test/node/') ? 'node' : 'control-plane';
}

function suitesAt(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.test.ts'))
    .sort()
    .map((file) => join(path, file));
}

/** Prints each of the suite's failures in full as it comes, and then its result. */
async function runSuite(name: string, args: readonly string[], env: NodeJS.ProcessEnv): Promise<Result> {
  const began = performance.now();
  const suite = spawn(process.execPath, args, { cwd: ROOT, stdio: ['ignore', 'pipe', 'inherit'], env });
  const closed = once(suite, 'close');
  const stop = (): boolean => suite.kill();
  process.on('exit', stop);

  const report: string[] = [];
  let totals: Result | undefined;
  let inFailure = false;
  let lingering: NodeJS.Timeout | undefined;
  for await (const line of createInterface({ input: suite.stdout })) {
    if (/^\s*(not )?ok /.test(line)) inFailure = line.trimStart().startsWith('not');
    if (inFailure || line.includes('# figures:')) report.push(line);
    if (inFailure && line.trim() === '...') {
      console.log([`# ${name}`, ...report.splice(0)].join('\n'));
      inFailure = false;
    }
    const [, passed, failed = 0] = /^# \{ total: \d+, pass: (\d+)(?:, fail: (\d+))?/.exec(line) ?? [];
    if (passed === undefined) continue;
    totals = { passed: Number(passed), failed: Number(failed) };
    // tap's time limit ends with the last test. On this signal it lists what keeps the process alive, and ends it.
    lingering ??= setTimeout(() => suite.kill('SIGALRM'), 60_000);
  }
  const [status, signal] = await closed;
  clearTimeout(lingering);
  process.off('exit', stop);

  const isOk = status === 0 && totals?.failed === 0;
  const ending = isOk ? '' : `, ended with ${String(status ?? signal)}`;
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  console.log([...report, `${isOk ? 'ok' : 'not ok'} - ${name} # ${seconds} s${ending}`].join('\n'));
  return { passed: totals?.passed ?? 0, failed: isOk ? 0 : Math.max(1, totals?.failed ?? 0) };
}

/**
 * Runs the suites that the command line names, or else all of the tier's, and gives the exit status.
 * It takes files and folders, `--grep=PATTERN` to choose tests by name, `--jobs=N` and `--timeout=SECONDS`.
 */
export async function runSuites(tier: Tier, { jobs, first = [], env }: Run): Promise<number> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      grep: { type: 'string', short: 'g', multiple: true },
      jobs: { type: 'string', short: 'j', default: String(jobs) },
      timeout: { type: 'string', short: 't', default: String(manifest.tap.timeout) },
    },
  });
  const named = positionals.flatMap((path) => suitesAt(resolve(path)));
  const suites = positionals.length > 0 ? named : suitesAt(join(ROOT, 'test')).filter((one) => tierOf(one) === tier);
  const placeOf = (suite: string): number => [...first, /./].findIndex((paths) => paths.test(relative(ROOT, suite)));
  suites.sort((a, b) => placeOf(a) - placeOf(b));
  const bundleOf = await bundleSuites(suites);

  const environment = {
    ...process.env,
    ...env,
    TAP_TIMEOUT: values.timeout,
    TAP_GREP: values.grep?.join('\n'),
    // With this set, each start of Node parses all of its root certificates. The suites trust only their own.
    NODE_EXTRA_CA_CERTS: undefined,
  };
  process.setMaxListeners(0);
  const results = await pLimit(Number(values.jobs)).map(suites, (suite) =>
    runSuite(relative(ROOT, suite), ['--enable-source-maps', bundleOf(suite)], environment),
  );
  const sum = (count: keyof Result): number => results.reduce((total, result) => total + result[count], 0);
  console.log(`\n${sum('passed')} passed, ${sum('failed')} failed`);
  return sum('failed') === 0 && sum('passed') > 0 ? 0 : 1;
}
