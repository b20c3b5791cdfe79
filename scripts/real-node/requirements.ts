import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { onPath } from '../control-plane/programs.ts';
import { cgroupProblem } from './cgroups.ts';

/** The node sees this machine's `/usr`, so these are the only folders in which it can find a system program. */
export const SYSTEM_PATH = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];
export const CNI_PLUGINS = '/usr/lib/cni';

/** Debian's packages, each with the programs that are needed from it. */
const packages: Record<string, string[]> = {
  buildah: ['buildah'],
  'busybox-static': ['busybox'],
  containerd: ['containerd', 'ctr'],
  'containernetworking-plugins': [`${CNI_PLUGINS}/bridge`],
  iproute2: ['ip'],
  iptables: ['iptables'],
  runc: ['runc'],
  'util-linux': ['flock', 'nsenter', 'setpriv', 'unshare'],
};

export function systemProgram(name: string): string | undefined {
  const candidates = name.startsWith('/') ? [name] : SYSTEM_PATH.map((folder) => `${folder}/${name}`);
  return candidates.find((path) => existsSync(path));
}

function refuse(problem: string): never {
  throw new Error(`This machine cannot run the node tests: ${problem}`);
}

function installPackages(): void {
  const missing = Object.entries(packages).flatMap(([name, programs]) => (programs.every(systemProgram) ? [] : name));
  if (missing.length === 0) return;
  if (!onPath('apt-get')) refuse(`it lacks ${missing.join(', ')}, and has no apt-get to install them with.`);
  console.error(`Installing ${missing.join(' ')} with apt-get`);
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  // Without --no-remove, apt would take away a package that conflicts, such as the containerd of a Docker installation.
  const install = ['install', '--yes', '--no-install-recommends', '--no-remove', ...missing];
  // One unreachable source fails the update, though the others may well have the packages.
  spawnSync('apt-get', ['update'], { env });
  const { status, stderr } = spawnSync('apt-get', install, { env, encoding: 'utf8' });
  if (status !== 0) refuse(`apt-get could not install ${missing.join(', ')}.\n${stderr}`);
}

/** Installs the system packages that a node needs, or throws an error that says what the machine lacks. */
export function prepareMachine(): void {
  if (process.platform !== 'linux') refuse('a kubelet needs Linux.');
  if (process.getuid?.() !== 0) refuse('they need root, to make namespaces and cgroups.');
  const problem = cgroupProblem();
  if (problem) refuse(problem);
  installPackages();
  const namespaces = ['--user', '--net', '--mount', '--pid', '--uts', '--ipc', '--cgroup'];
  const { status, stderr } = spawnSync('unshare', [...namespaces, 'true'], { encoding: 'utf8' });
  if (status !== 0) refuse(`it does not allow new namespaces (${stderr.trim()}).`);
}
