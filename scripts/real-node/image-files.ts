import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { condaPrefix } from '../control-plane/programs.ts';
import { systemProgram } from './requirements.ts';

/** Copies a program and its shared libraries. `place` says where a file of this machine goes. */
function copyProgram(program: string, place: (path: string) => string): void {
  const libraries = spawnSync('ldd', [program], { encoding: 'utf8' }).stdout.matchAll(/(?:=> |^\s+)(\/.*) \(0x/gm);
  for (const path of [program, ...[...libraries].map(([, library = '']) => library)]) {
    cpSync(realpathSync(path), place(path));
  }
}

function gatherBusybox(root: string): void {
  const busybox = systemProgram('busybox') ?? 'busybox';
  copyProgram(busybox, (path) => join(root, path === busybox ? 'bin/busybox' : path));
  const applets = execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n');
  for (const applet of applets) if (applet !== 'busybox') symlinkSync('busybox', join(root, 'bin', applet));
  for (const folder of ['tmp', 'usr/bin']) mkdirSync(join(root, folder), { recursive: true });
  symlinkSync('/bin/busybox', join(root, 'usr/bin/env'));
}

/** Lays out, in `context`, the folders that images/Dockerfile copies besides the app. */
export function gatherImageFiles(context: string): void {
  gatherBusybox(join(context, 'busybox'));
  // conda-forge's Node finds its own libraries by a relative path, so they move with it.
  const prefix = realpathSync(condaPrefix('node24'));
  copyProgram(join(prefix, 'bin/node'), (path) => join(context, 'node', path.replace(prefix, '/nodejs')));
  for (const path of ['bin/npm', 'lib/node_modules/npm']) {
    cpSync(join(prefix, path), join(context, 'npm/nodejs', path), { recursive: true, verbatimSymlinks: true });
  }
}
