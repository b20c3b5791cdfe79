import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { execute, temporaryFolder } from '../../scripts/control-plane/processes.ts';
import { ROOT } from '../../scripts/control-plane/programs.ts';
import { SWELL } from '../../scripts/control-plane/swell-process.ts';
import { readManifests } from '../../src/cli/shared/manifests/read.ts';

const folder = temporaryFolder();
const write = (name: string, content: string | Buffer) => {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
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
    [`\`\`\`yaml\n${SECRET}`, /:1: there is a Markdown fence/],
    [SECRET.replace('kind: ', 'kind:\u00A0'), /no-break space/],
    ['TOP-SECRET', /:1: the document is not a Kubernetes object/],
    ['kind: List\nitems:\n- kind: Secret\n', /:3: the document has no apiVersion/],
    [`${SECRET}type: {{ .Values.type }}\n`, /:5: a key is a mapping/],
    [SECRET.replace('Secret', 'secret').replaceAll('\n', '\r'), /:2: kind has to be spelled Secret/],
    ['a: &a [*a]', /an alias is inside its own anchor/],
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
  for (const name of ['tree/a.YML', 'tree/notes.txt', 'tree/deep/b.yaml']) write(name, SECRET);
  t.same(
    await Promise.all(
      [false, true].map(async (recursive) => (await readManifests([join(folder, 'tree')], recursive)).length),
    ),
    [1, 2],
  );
});

const DEPLOYMENT = 'apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n';

t.test('in a folder, what is no manifest is skipped with a note, which is no warning', async (t) => {
  const skipped = {
    '.github/workflows/ci.yml': 'on: push\njobs:\n  a:\n    if: ${{ always() }}\n',
    '.sops.yaml': 'creation_rules: []\n',
    'tsconfig.json': '{\n  // a comment: "here\n  "a": [1,]\n}',
    'list.json': '[1]',
    'chart/Chart.yaml': 'apiVersion: v2\nname: web\n',
    'chart/values.yaml': 'kind: Deployment\nreplicas: 1\n',
    'chart/values-prod.yaml': 'apiVersion: apps/v1\nkind: Deployment\n',
    'chart/templates/quoted.yaml': `${SECRET}data:\n  a: "{{ .Values.a | b64enc }}"\n`,
    'loose-template.yaml': `{{- if .Values.on }}\n${SECRET}{{- end }}\n`,
    'jinja.yaml': `${SECRET}type: {{ type }}\n`,
    'base/kustomization.yaml': 'resources: [web.yaml]\nconfigMapGenerator: [{ name: a, files: [a=sample.yaml] }]\n',
    'base/sample.yaml': SECRET,
    'prod/kustomization.yml':
      'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\npatches: [path: more.yaml]\npatchesStrategicMerge: [./old.yaml]\n',
    'prod/more.yaml': DEPLOYMENT,
    'prod/old.yaml': DEPLOYMENT,
    'prod/json-patch.yaml': '- { op: remove, path: /spec }\n',
  };
  const flux = 'apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: flux }\n';
  const kept = { 'base/web.yaml': DEPLOYMENT, 'chart/templates/plain.yaml': SECRET, 'flux/kustomization.yaml': flux };
  for (const [name, content] of Object.entries({ ...skipped, ...kept, 'folder.yaml/._a.yaml': '\0' }))
    write(`repo/${name}`, content);
  const args = ['review', '--strict', '-oyaml', '-R', '-f', 'repo'];
  const { status, stdout, stderr } = await execute(process.execPath, [SWELL, ...args], { cwd: folder });
  t.same([status, stdout.match(/(?<=^ {2}name: ).*/gm)], [0, ['web', 'db', 'flux']]);
  t.same(stderr.match(/(?<=repo\/)[^,:]+/g)?.sort(), Object.keys(skipped).sort());
  for (const name of ['chart/values.yaml', 'chart/Chart.yaml', 'jinja.yaml', 'prod/kustomization.yml'])
    await t.rejects(readManifests([join(folder, 'repo', name)], false), new RegExp(`${name}:\\d+: `));
});

t.test('in a folder, a broken manifest is still an error', async (t) => {
  for (const [content, cause] of [
    [SECRET.replace('kind', 'Kind'), /:1: the document has no kind/],
    [SECRET.replace('apiVersion: v1\n', ''), /:1: the document has no apiVersion/],
    [`stray: 1\n---\n${SECRET}`, /:1: the document has no kind/],
    [`${SECRET}---\nstray: 1\n`, /:6: the document has no kind/],
    [`${SECRET}stringData:\n  a: "{{ $labels.job }}"\n  b: "open\n  c: d\n`, /:7: a quote is not closed/],
    [
      `${DEPLOYMENT}spec:\n  template:\n    spec:\n      containers:\n      - {}\n      - env:\n        - { value: 1 }\n`,
      /:11: .*quote it/,
    ],
  ] as const)
    await t.rejects(readManifests([dirname(write('broken/a.yaml', content))], false), cause);
});

t.test('what SOPS has encrypted is read, and keeps its mark', async (t) => {
  const [hidden, sops] = ['ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]', 'sops: { version: 3.9.0 }\n'];
  const secret = `${SECRET}data:\n  a: ${hidden}\n`;
  const whole = `apiVersion: ${hidden}\nkind: ${hidden}\nmetadata:\n  name: ${hidden}\n`;
  const marked = { sops: { version: '3.9.0' } };
  t.match(await read(`${secret}${sops}---\n${whole}${sops}`), [{ data: { a: hidden }, ...marked }, marked]);
  await t.rejects(read(secret), /not base64/);
});

t.test('quoted strings and flow lists may be under-indented, as for kubectl', async (t) => {
  const spec = `spec:\n  a: "one\ntwo"\n  b: 'one\n\n  two'\n  c: [\n  x,\ny z\n]\n  d: {\n"e": !Ref f }\n---#end\n`;
  t.match(await read(`apiVersion: x/v1\nkind: A\n${spec}`), [
    { spec: { a: 'one two', b: 'one\ntwo', c: ['x', 'y z'], d: { e: 'f' } } },
  ]);
});

t.test('so may unquoted text in brackets and the header of a block, and a single quote may be escaped', async (t) => {
  const text = `apiVersion: x/v1\nkind: A\nspec:\n  a: [echo one\n  two\nthree, b]\n  b:\n  >-\n   x\n  c: "it\\'s"\n`;
  t.match(await read(text), [{ spec: { a: ['echo one two three', 'b'], b: 'x', c: "it's" } }]);
  await t.rejects(read(`${text}  d: ["a"\n"b"]\n`), /:12: .*a comma is missing/);
});

t.test('a merge wins over the keys before it and not those after, whatever they look like', async (t) => {
  const text = 'apiVersion: x/v1\nkind: A\nspec:\n  1: own\n  <<: [{ 1: a, 2: a, 3: a }, { 3: b }]\n  2: own\n';
  t.match(await read(text), [{ spec: { 1: 'a', 2: 'own', 3: 'a' } }]);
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
