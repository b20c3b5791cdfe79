import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { execute, temporaryFolder } from '../../scripts/control-plane/processes.ts';
import { ROOT } from '../../scripts/control-plane/programs.ts';
import { SWELL } from '../../scripts/control-plane/swell-process.ts';
import { readManifests } from '../../src/cli/shared/manifests/read.ts';

const folder = temporaryFolder();
const write = (name: string, content: string | Buffer) => {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
};
const read = (content: string | Buffer) => readManifests([write('input.yaml', content)], false);
const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n';

t.test('a broken file gets its name, its line and the cause, and no value', async (t) => {
  const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join('\n');
  const cases = [
    [`${SECRET}stringData:\n  a: "TOP-SECRET\\q"\n`, /input.yaml:6: .*invalid escape/],
    [`${SECRET}stringData:\n  a: *TOP-SECRET\n`, /input.yaml:6: an alias has no anchor/],
    [`${SECRET}stringData:\n  a: |TOP-SECRET\n`, /input.yaml:6: /],
    [`${SECRET}stringData:\n  a: TOP-SECRET: x\n`, /input.yaml:6: a value holds ": "/],
    [`${SECRET}stringData:\n\ta: TOP-SECRET\n`, /input.yaml:6: a tab/],
    [`---\n---\n${SECRET}data:\n  a: TOP-SECRET\n`, /input.yaml:8: data.a is not base64/],
    [`${SECRET}stringData:\n  a: yes\n`, /input.yaml:6: stringData.a is a boolean, not a string: quote it/],
    [`${SECRET}stringData:\n  tls.key: 0644\n`, /:6: stringData\["tls.key"\] is a number/],
    ['{\n"kind": "Secret",\n"data": {"a": "TOP-SECRET}\n}', /input.yaml:\d: /],
    [
      '{\n"apiVersion": "v1",\n"kind": "Secret",\n"metadata": {"name": "a"},\n"data": {"a": 1}\n}',
      /input.yaml:5: data.a is a number/,
    ],
    ['TOP-SECRET', /:1: the document is not a Kubernetes object/],
    ['kind: List\nitems:\n- kind: Secret\n', /:3: the document has no apiVersion/],
    [`${SECRET}type: {{ .Values.type }}\n`, /:5: a key is a mapping/],
    [SECRET.replace('Secret', 'secret').replaceAll('\n', '\r'), /:2: kind has to be spelled Secret/],
    ['a: &a [*a]', /an alias has no anchor/],
    [`a0: &a0 x\n${bomb}`, /aliases expand past the limit/],
    [Buffer.from(`\uFEFF${SECRET}`, 'utf16le'), /input.yaml: .*utf-8/],
  ] as const;
  for (const [content, cause] of cases) {
    const message = await read(content).then(String, (error: unknown) => (error as Error).message);
    t.match(message, cause);
    t.notMatch(message, 'TOP-SECRET');
  }
  const large = write('large.yaml', '');
  truncateSync(large, 64 * 1024 * 1024 + 1);
  await t.rejects(readManifests([large], false), /large.yaml: the input is over the limit of 64 MiB/);
  await t.rejects(readManifests([join(folder, 'none')], false), /none: no such file or directory$/);
});

t.test('lists, JSON streams, folders, unknown kinds and a much-used anchor are read', async (t) => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' } };
  t.same(await read(`${JSON.stringify(secret)}\r\n${JSON.stringify(secret, null, '\t')}\n`), [secret, secret]);
  t.same(
    await read('apiVersion: v1\nkind: SecretList\nitems:\n- metadata: { name: db }\n---\n# nothing\n---\nkind: List\n'),
    [secret],
  );
  t.match(await read(`apiVersion: x/v1\nkind: AllowList\nspec: [&a a${', *a'.repeat(500)}]`), [
    { kind: 'AllowList', spec: { length: 501 } },
  ]);
  mkdirSync(join(folder, 'tree/deep'), { recursive: true });
  for (const name of ['tree/a.YML', 'tree/notes.txt', 'tree/deep/b.yaml']) write(name, SECRET);
  t.same(
    await Promise.all(
      [false, true].map(async (recursive) => (await readManifests([join(folder, 'tree')], recursive)).length),
    ),
    [1, 2],
  );
});

t.test('a wrong call exits 2, and help has examples', async (t) => {
  const swell = (...args: string[]) => execute(process.execPath, [SWELL, ...args]);
  for (const args of [
    ['review'],
    ['plan', '-o', 'xml'],
    ['status', 'pod/a'],
    ['status', '--timeout=1m'],
    ['cleanup', 'now'],
  ]) {
    t.match(await swell(...args), { status: 2, stdout: /^$/, stderr: /^swell: .*\n$/ }, args.join(' '));
  }
  for (const command of ['review', 'plan', 'status', 'cleanup'])
    t.match(await swell(command, '--help'), { status: 0, stdout: `Examples:\n  swell ${command}` });
  const plugin = join(ROOT, 'dist/kubectl-swell.mjs');
  t.match(await execute(process.execPath, [plugin]), { status: 0, stdout: 'Usage: kubectl swell COMMAND' });
  t.match(await execute(process.execPath, [plugin, '-n', 'status']), { status: 2, stderr: 'expected a command' });
});
