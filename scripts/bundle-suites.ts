import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { ROOT } from './control-plane/programs.ts';

/** A module finds the files beside it by its own path, which in a bundle would be the bundle's. */
const keepOwnPaths: Plugin = {
  name: 'keep-own-paths',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const own: Record<string, string> = { url: pathToFileURL(path).href, dirname: dirname(path), filename: path };
      const contents = readFileSync(path, 'utf8').replace(
        /import\.meta\.(url|dirname|filename)\b/g,
        (_all, name: string) => JSON.stringify(own[name]),
      );
      return { contents, loader: 'ts' };
    });
  },
};

/**
 * Makes one JavaScript file of each suite, and gives the way to find it. With a TypeScript loader instead, each suite
 * would spend seconds of CPU before its first test.
 */
export async function bundleSuites(suites: readonly string[]): Promise<(suite: string) => string> {
  // Inside the checkout, so that the bundles find node_modules.
  mkdirSync(join(ROOT, '.tap'), { recursive: true });
  const folder = mkdtempSync(join(ROOT, '.tap', 'suites-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  await build({
    absWorkingDir: ROOT,
    entryPoints: [...suites],
    outbase: ROOT,
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    sourcemap: true,
    sourcesContent: false,
    plugins: [keepOwnPaths],
    logLevel: 'silent',
  });
  return (suite) => join(folder, relative(ROOT, suite).replace(/\.ts$/, '.mjs'));
}
