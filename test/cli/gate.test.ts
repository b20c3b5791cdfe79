import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import type { Json } from '../../scripts/control-plane/api.ts';
import { execute, succeed, temporaryFolder } from '../../scripts/control-plane/processes.ts';
import { programPath, ROOT } from '../../scripts/control-plane/programs.ts';
import { SWELL } from '../../scripts/control-plane/swell-process.ts';
import { config, key, workload, yaml } from '../fixtures/plain-files.ts';

// swell plan --base as a program, with no cluster. test/unit/gate.test.ts has what it predicts.

t.jobs = 2;

t.test('an empty base folder means that nothing was there, unless its files are further down', async (t) => {
  const folder = temporaryFolder();
  const run = () =>
    execute(process.execPath, [SWELL, 'plan', '--base', folder, '-f', '-'], {
      input: yaml([config({}), workload('web')]),
    });
  t.match(await run(), { status: 0, stdout: /create .*deployment\/web/, stderr: 'The base has no object' });
  mkdirSync(join(folder, 'prod'));
  writeFileSync(join(folder, 'prod/app.yaml'), yaml([config({})]));
  t.match(await run(), { status: 1, stderr: 'add -R' });
});

t.test('the recipe in the docs fails a pull request that removes a required key, and writes its comment', async (t) => {
  const [, recipe] = /```sh\n([^]*?)```/.exec(readFileSync(join(ROOT, 'docs/pull-requests.md'), 'utf8'))!;
  const [home, kubectl] = [temporaryFolder(), programPath('kubernetes', 'kubectl')];
  const repository = join(home, 'repository');
  mkdirSync(join(repository, 'prod'), { recursive: true });
  writeFileSync(join(home, 'swell'), `#!/bin/sh\nexec "${process.execPath}" "${SWELL}" "$@"\n`, { mode: 0o755 });
  const identity = {
    GIT_AUTHOR_NAME: 'test',
    GIT_AUTHOR_EMAIL: 'test@example.com',
    GIT_COMMITTER_NAME: 'test',
    GIT_COMMITTER_EMAIL: 'test@example.com',
  };
  const env = { ...identity, HOME: home, TMPDIR: home, PATH: [home, dirname(kubectl), process.env.PATH].join(':') };
  const shell = (script: string) => execute('bash', ['-c', script], { cwd: repository, env });
  const commit = (data: Json, more: string) => {
    writeFileSync(join(repository, 'prod/app.yaml'), yaml([config(data), workload('web', key('a'))]));
    return succeed(shell(`git add prod && git commit -qm change && ${more}`));
  };
  writeFileSync(join(repository, 'prod/kustomization.yaml'), 'namespace: shop\nresources: [app.yaml]\n');
  await succeed(shell('git init -q'));
  await commit({ a: '1' }, 'git update-ref refs/remotes/origin/main HEAD');
  for (const [data, status, comment] of [
    [{ a: '2' }, 0, /1 roll/],
    [{ b: '2' }, 1, /\*\*block\*\*.*key a/],
  ] as const) {
    await commit(data, 'true');
    t.equal((await shell(recipe!)).status, status);
    t.match(readFileSync(join(repository, 'comment.md'), 'utf8'), comment);
  }
});
