// Starts one control plane, and runs the tap suites against it: npm test [-- FILE...]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { startControlPlane } from './control-plane/control-plane.ts';
import { programPath, promtoolPath, ROOT } from './control-plane/programs.ts';

// Installed before the suites run side by side and each finds them missing.
programPath('helm3', 'helm');
programPath('helm4', 'helm');
promtoolPath();
const plane = await startControlPlane();

// The suites mostly wait for the cluster, so more of them run at once than there are cores.
const tap = spawn(process.execPath, [join(ROOT, 'node_modules/.bin/tap'), '--jobs=4', ...process.argv.slice(2)], {
  stdio: ['ignore', 'pipe', 'inherit'],
  env: { ...process.env, SWELL_TEST_PLANE: JSON.stringify({ ...plane, api: undefined }) },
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
await plane.stop();
process.exit(tap.exitCode ?? 1);
