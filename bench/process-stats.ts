import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

// Read from /proc, so the benchmarks need Linux.

function statusMiB(pid: number, field: string): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

export const residentMiB = (pid: number): number => statusMiB(pid, 'VmRSS');
export const peakMiB = (pid: number): number => statusMiB(pid, 'VmHWM');

export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '').split(' ');
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

/** Resolves once the process takes less than a tenth of a core. */
export async function atRest(pid: number): Promise<void> {
  for (let before = -Infinity; cpuSeconds(pid) - before > 0.1;) {
    before = cpuSeconds(pid);
    await sleep(1000);
  }
}

export function listensBeyondLoopback(pid: number): boolean {
  const sockets = readdirSync(`/proc/${pid}/fd`).map((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      return 'closed meanwhile';
    }
  });
  return readdirSync('/proc/net')
    .filter((table) => /^tcp6?$/.test(table))
    .flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .some(
      ([, local = '', , state, , , , , , inode = '']) =>
        state === '0A' && sockets.includes(`socket:[${inode}]`) && !/(7F|01000000):/.test(local),
    );
}
