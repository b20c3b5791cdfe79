import {
  accessSync,
  chownSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

const NEEDED_BY_KUBELET = ['cpu', 'cpuacct', 'cpuset', 'devices', 'freezer', 'memory', 'pids'];
const PREFIX = 'swell-node-';

interface Hierarchy {
  controllers: string[];
  /** The cgroup that this process is in. */
  folder: string;
}

function mountedHierarchies(): Hierarchy[] {
  const lines = (path: string): string[] => readFileSync(path, 'utf8').trim().split('\n');
  const mounts = lines('/proc/self/mountinfo').map((line) => {
    const [, , , root = '', point = ''] = line.split(' ');
    const [type, , options = ''] = line.slice(line.indexOf(' - ') + 3).split(' ');
    return { root, point, type, options: options.split(',') };
  });
  return lines('/proc/self/cgroup').flatMap((line) => {
    const [, list = '', path = ''] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    const controllers = list.split(',').filter(Boolean);
    const mount = mounts.findLast(({ type, options }) =>
      list ? type === 'cgroup' && controllers.every((name) => options.includes(name)) : type === 'cgroup2',
    );
    if (!mount || !path.startsWith(mount.root)) return [];
    return { controllers, folder: join(mount.point, path.slice(mount.root.length)) };
  });
}

/** Why this process cannot give a node cgroups of its own, if it cannot. */
export function cgroupProblem(): string | undefined {
  const hierarchies = mountedHierarchies();
  const missing = NEEDED_BY_KUBELET.filter(
    (name) => !hierarchies.some(({ controllers }) => controllers.includes(name)),
  );
  if (missing.length > 0) {
    return `it has no cgroup v1 hierarchy for ${missing.join(', ')}. Boot it with systemd.unified_cgroup_hierarchy=0.`;
  }
  for (const { folder } of hierarchies) {
    try {
      accessSync(folder, constants.W_OK);
    } catch {
      return `the cgroup ${folder} is not writable.`;
    }
  }
  return undefined;
}

/** Removes a cgroup with all below it. Gives false if a process is still in one of them. */
export function removeCgroup(folder: string): boolean {
  try {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (entry.isDirectory()) removeCgroup(join(folder, entry.name));
    }
    rmdirSync(folder);
    return true;
  } catch {
    return !existsSync(folder);
  }
}

/** The node's cgroups lie below those of this process, so that the limits on this process cover the node too. */
export function nodeCgroups(): string[] {
  return mountedHierarchies().map(({ folder }) => join(folder, `${PREFIX}${process.pid}`));
}

/** A run that got SIGKILL had no chance to remove its cgroups. */
export function removeAbandonedCgroups(): void {
  for (const { folder } of mountedHierarchies()) {
    for (const name of readdirSync(folder)) {
      const isAbandoned = name.startsWith(PREFIX) && !existsSync(`/proc/${name.slice(PREFIX.length)}`);
      if (isAbandoned) removeCgroup(join(folder, name));
    }
  }
}

/** Makes a cgroup that `owner` may subdivide, and moves a process into it. */
export function delegateCgroup(folder: string, owner: number, pid: number): void {
  mkdirSync(folder);
  // A new cpuset has no cores and no memory, and takes no process until it is given some.
  for (const name of ['cpuset.cpus', 'cpuset.mems']) {
    const inherited = join(folder, '..', name);
    if (existsSync(inherited) && existsSync(join(folder, name))) {
      writeFileSync(join(folder, name), readFileSync(inherited));
    }
  }
  // By default the whole node would get as much CPU as any one process beside it, and starve on a busy machine.
  if (existsSync(join(folder, 'cpu.shares'))) writeFileSync(join(folder, 'cpu.shares'), String(8 * 1024));
  for (const name of ['.', ...readdirSync(folder)]) chownSync(join(folder, name), owner, owner);
  writeFileSync(join(folder, 'cgroup.procs'), String(pid));
}
