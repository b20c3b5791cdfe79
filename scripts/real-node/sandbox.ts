import { once } from 'node:events';
import { copyFileSync, existsSync, lchownSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { launch } from '../control-plane/processes.ts';
import { delegateCgroup, nodeCgroups, removeAbandonedCgroups, removeCgroup } from './cgroups.ts';
import { SYSTEM_PATH } from './requirements.ts';

/** Root in the sandbox is this user on the machine, so a kubelet has no power over the machine. */
const FIRST_ID = 1_500_000;

export interface Sandbox {
  /** Its process 1, as the machine numbers it. */
  pid: number;
  /** Starts a program from `/opt/bin` or the system's folders. Its output goes to `/var/log/PROGRAM.log`. */
  start: (program: string, args: readonly string[]) => void;
  /** Throws, with the end of its log, if a program has failed. */
  assertHealthy: () => void;
}

/** Blocks, since an exit handler cannot await. */
function waitFor(what: string, check: () => boolean): void {
  const giveUpAt = performance.now() + 30_000;
  while (!check()) {
    if (performance.now() > giveUpAt) {
      console.error(`gave up waiting for ${what}`);
      process.exitCode = 1;
      return;
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }
}

function hasExited(pid: number): boolean {
  try {
    return /^State:\s+[ZX]/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
  } catch {
    return true;
  }
}

/**
 * Makes `root` the root folder of a machine with its own users, processes, mounts, network and cgroups. It lasts until
 * this process exits. Its mounts and its network exist only in its namespaces, and so go with its last process.
 */
export async function startSandbox(root: string, address: string, serviceRange: string): Promise<Sandbox> {
  copyFileSync(new URL('init.sh', import.meta.url), join(root, 'init.sh'));
  for (const name of ['.', ...readdirSync(root, { recursive: true, encoding: 'utf8' })]) {
    lchownSync(join(root, name), FIRST_ID, FIRST_ID);
  }
  removeAbandonedCgroups();

  const command = [
    ...['--user', '--keep-caps'],
    // Only a process outside can map the users and hand over the cgroups, so this waits until that is done.
    ...['sh', '-c', 'echo waiting && read -r _ && exec "$@"', 'sh'],
    ...['setpriv', '--reuid=0', '--regid=0', '--clear-groups'],
    ...['env', '--ignore-environment', `PATH=${['/opt/bin', ...SYSTEM_PATH].join(':')}`, 'HOME=/tmp'],
    ...['unshare', '--cgroup', '--ipc', '--mount', '--net', '--pid', '--uts', '--kill-child'],
    ...['bash', 'init.sh', address, serviceRange],
  ];
  // Detached, so that Ctrl-C reaches this process alone, which then takes things down in order.
  const outer = launch('unshare', command, { cwd: root, detached: true });
  const { stdin, stdout, stderr, pid: outerPid } = outer;
  if (!stdin || !stdout || !stderr || !outerPid) throw (await once(outer, 'error'))[0];
  stdin.on('error', () => undefined);

  const cgroups = nodeCgroups();
  const init: number[] = [];
  // This has to come before the handler that removes the root folder.
  process.prependListener('exit', () => {
    outer.kill('SIGKILL');
    // The kernel lets process 1 of a namespace finish only once all the others have.
    waitFor("the node's processes to end", () => init.every(hasExited));
    waitFor(`the removal of ${cgroups.join(', ')}`, () => cgroups.every(removeCgroup));
  });

  const complaints = text(stderr);
  const lines = createInterface({ input: stdout })[Symbol.asyncIterator]();
  const nextStep = async (): Promise<void> => {
    if ((await lines.next()).done) throw new Error(`The node's namespaces could not be set up:\n${await complaints}`);
  };
  await nextStep();
  for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${outerPid}/${map}`, `0 ${FIRST_ID} 65536`);
  for (const folder of cgroups) delegateCgroup(folder, FIRST_ID, outerPid);
  stdin.write('\n');
  await nextStep();
  const pid = Number(readFileSync(`/proc/${outerPid}/task/${outerPid}/children`, 'utf8'));
  init.push(pid);

  const started = new Set<string>();
  return {
    pid,
    start: (program, args) => {
      started.add(program);
      stdin.write(`${[program, ...args].join('\t')}\n`);
    },
    assertHealthy: () => {
      for (const program of started) {
        const log = join(root, 'var/log', program);
        if (existsSync(`${log}.failed`)) {
          throw new Error(`${program} has failed:\n${readFileSync(`${log}.log`, 'utf8').slice(-2000)}`);
        }
      }
    },
  };
}
