import { execFile, spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const children = new Set<ChildProcess>();
const folders: string[] = [];

function cleanUp(): void {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

// Whatever ends this process, Ctrl-C too, ends what it started and removes what it wrote.
process.on('exit', cleanUp);
// tap ends a suite that has timed out with this signal, and then with SIGKILL.
process.prependOnceListener('SIGALRM', cleanUp);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'swell-'));
  folders.push(folder);
  return folder;
}

/** The environment without anything that could lead a program to the user's own cluster, or through a proxy. */
function isolatedEnvironment(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(KUBE|HELM_|POD_|SWELL_NOTIFY|NODE_OPTIONS|_?TAP)|_proxy$/i.test(name),
  );
  return { ...Object.fromEntries(kept), KUBECONFIG: '/dev/null', ...extra };
}

export function launch(program: string, args: readonly string[], options: SpawnOptions = {}): ChildProcess {
  const child = spawn(program, args, { ...options, env: isolatedEnvironment(options.env) });
  children.add(child);
  child.on('exit', () => children.delete(child));
  return child;
}

/** Gives the exit code, or null if the signal ended it. */
export async function end(child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
  if (child.exitCode === null && child.signalCode === null) {
    child.kill(signal);
    await once(child, 'exit');
  }
  return child.exitCode;
}

export interface Finished {
  status: number;
  stdout: string;
  stderr: string;
}

export function execute(
  program: string,
  args: readonly string[],
  { input = '', env, cwd }: { input?: string | Buffer; env?: NodeJS.ProcessEnv; cwd?: string } = {},
): Promise<Finished> {
  return new Promise((resolve) => {
    const child = execFile(
      program,
      args,
      { env: isolatedEnvironment(env), cwd, maxBuffer: 2 ** 28 },
      (error, stdout, stderr) => {
        children.delete(child);
        resolve({ status: error ? Number(error.code) || 1 : 0, stdout, stderr });
      },
    );
    children.add(child);
    // A program may well exit without reading its input.
    child.stdin?.on('error', () => undefined).end(input);
  });
}

export async function succeed(run: Promise<Finished>): Promise<string> {
  const { status, stdout, stderr } = await run;
  if (status !== 0) throw new Error(stderr || stdout);
  return stdout;
}

/**
 * From below the range that the kernel hands out, where no outgoing connection can take it before it is used.
 * This process keeps the UDP port of the same number, so that no other suite picks the port while swell restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 22_000);
    const claim = createSocket('udp4').unref();
    const isClaimed = once(claim, 'listening').catch(() => void claim.close());
    claim.bind(port, '127.0.0.1');
    if (!(await isClaimed)) continue;
    const server = createServer().listen(port, '127.0.0.1');
    if (await once(server, 'listening').catch(() => undefined)) {
      await once(server.close(), 'close');
      return port;
    }
  }
}

/** Polls until `check` gives something truthy. The limit only keeps a failure from hanging. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  seconds = 90,
  every = 100,
): Promise<NonNullable<Exclude<T, false>>> {
  const giveUpAt = Date.now() + seconds * 1000;
  for (let pause = 10; ; pause = Math.min(every, pause * 2)) {
    const result = await check();
    if (result) return result as NonNullable<Exclude<T, false>>;
    if (Date.now() > giveUpAt) throw new Error(`gave up waiting for ${what}`);
    await sleep(pause);
  }
}
