import t, { type Test } from 'tap';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import { base64, configMapKey, envFrom, fromConfigMap, type Shape } from '../fixtures/manifests.ts';
import type { RunningApp } from './fixtures/running-app.ts';
import { openSite } from './fixtures/site.ts';

// What the kubelet gives a container. swell's rules rest on these, and no swell runs here.

const site = await openSite(t);
t.jobs = 6;

/** One volume, mounted whole at /whole, and each of `subPaths` at /sub/0, /sub/1 and so on. */
function mounting(source: Json, ...subPaths: string[]): Shape {
  const parts = subPaths.map((subPath, index) => ({ name: 'config', mountPath: `/sub/${index}`, subPath }));
  return {
    container: { volumeMounts: [{ name: 'config', mountPath: '/whole' }, ...parts] },
    pod: { volumes: [{ name: 'config', ...source }] },
  };
}

/** An app whose ConfigMap and Secret both have the keys a and b. */
async function withChildren(t: Test) {
  const app = site.app(t);
  await Promise.all([app.configMap.create({ a: 'a1', b: 'b1' }), app.secret.create({ a: 'a1', b: 'b1' })]);
  return app;
}

async function start(app: RunningApp, shape?: Shape) {
  await app.create({ ...shape, optIn: false });
  return (await app.containers())[0]!;
}

/** Why the kubelet does not start the pod. */
async function refusal(app: RunningApp, shape: Shape) {
  await app.create({ ...shape, optIn: false });
  const pod = await until('a pod', async () => (await app.pods())[0]);
  // The kubelet gives its cache a second to fill, which a busy machine can miss. It then tries again.
  const isRefusal = ({ type, message }) => type === 'Warning' && !message.includes('failed to sync');
  const { reason, message } = await until('a warning', async () => (await site.eventsOf(pod)).find(isRefusal), 90, 300);
  return `${reason}: ${message}`;
}

const sources = {
  configMap: (app: RunningApp, rest?: Json) => ({ configMap: { name: app.configMap.name, ...rest } }),
  secret: (app: RunningApp, rest?: Json) => ({ secret: { secretName: app.secret.name, ...rest } }),
  projected: (app: RunningApp, rest?: Json) => ({ projected: { sources: [sources.configMap(app, rest)] } }),
};

for (const [type, source] of Object.entries(sources)) {
  const childOf = (app: RunningApp) => (type === 'secret' ? app.secret : app.configMap);
  const items = [{ key: 'missing', path: 'file' }];

  t.test(`${type}: a subPath has its one key, as it was when the container started`, async (t) => {
    const app = await withChildren(t);
    const container = await start(app, mounting(source(app), 'a'));
    t.strictSame([await container.file('/sub'), await container.file('/sub/0')], [['0'], 'a1']);
    await childOf(app).edit({ a: 'a2' });
    await container.untilFile('/whole/a', 'a2');
    t.equal(await container.file('/sub/0'), 'a1', 'it does not follow an edit');
    await container.restart();
    t.equal(await container.file('/sub/0'), 'a2', 'a restart in the same pod reads it again');
  });

  t.test(`${type}: a subPath whose key is missing is an empty folder, until the pod is replaced`, async (t) => {
    const app = await withChildren(t);
    const container = await start(app, mounting(source(app), 'missing'));
    t.strictSame(await container.file('/sub/0'), [], 'the pod starts, though the volume is not optional');
    await childOf(app).edit({ missing: 'here', a: 'a2' });
    await container.untilFile('/whole/a', 'a2');
    await container.restart();
    t.strictSame([await container.file('/sub/0'), await container.file('/whole/missing')], [[], []]);
    await site.api.call('DELETE', pathTo('Pod', site.namespace, container.pod.metadata.name));
    t.equal(await (await app.containers())[0]!.file('/sub/0'), 'here');
  });

  t.test(`${type}: a missing key in items keeps the pod from starting, even if no subPath leads to it`, async (t) => {
    const app = await withChildren(t);
    const volume = { name: 'config', ...source(app, { items: [{ key: 'a', path: 'a' }, ...items] }) };
    const volumeMounts = [{ name: 'config', mountPath: '/a', subPath: 'a' }];
    t.match(
      await refusal(app, { container: { volumeMounts }, pod: { volumes: [volume] } }),
      /^FailedMount: .*references non-existent (config|secret) key: missing/,
    );
  });

  t.test(`${type}: with optional, a missing key in items leaves an empty folder at its subPath`, async (t) => {
    const app = await withChildren(t);
    const container = await start(app, mounting(source(app, { items, optional: true }), 'file'));
    t.strictSame(await container.file('/sub/0'), []);
  });

  t.test(`${type}: with optional, a missing object leaves an empty folder at a subPath`, async (t) => {
    const app = site.app(t);
    const container = await start(app, mounting(source(app, { optional: true }), 'a'));
    t.strictSame(await container.file('/sub/0'), []);
  });

  t.test(`${type}: without optional, a missing object keeps a pod with a subPath from starting`, async (t) => {
    const app = site.app(t);
    t.match(await refusal(app, mounting(source(app), 'a')), /^FailedMount: .*not found/);
  });
}

t.test('with items, a subPath names a path and not a key, and a folder has every item below it', async (t) => {
  const app = site.app(t);
  await app.configMap.create({ a: 'a1', b: 'b1', c: 'c1' });
  const items = [
    { key: 'a', path: 'renamed' },
    { key: 'b', path: 'folder/b.conf' },
    { key: 'c', path: 'folder/deep/c.conf' },
  ];
  const subPaths = ['renamed', 'a', 'folder/b.conf', 'folder', './folder//deep/'];
  const container = await start(app, mounting(sources.configMap(app, { items }), ...subPaths));
  const read = (...paths: string[]) => Promise.all(paths.map((path) => container.file(`/sub/${path}`)));
  t.strictSame(await read('0', '1', '2'), ['a1', [], 'b1']);
  t.strictSame(await read('3', '3/deep/c.conf', '4'), [['b.conf', 'deep'], 'c1', ['c.conf']]);

  // The kubelet writes a new copy of the volume and deletes the old one, to which the subPaths are still bound.
  await app.configMap.edit({ a: 'a2' });
  await container.untilFile('/whole/renamed', 'a2');
  await until('the folder to be emptied', async () => (await container.file('/sub/3'))?.length === 0);
  t.strictSame(
    await read('2', '3', '4'),
    ['b1', [], []],
    'an edit of another item empties a folder, and leaves a file',
  );
});

t.test('a subPath of "." or "..data" has every key', async (t) => {
  const app = await withChildren(t);
  const container = await start(app, mounting(sources.configMap(app), '.', '..data', '..data/b'));
  const read = () => Promise.all(['/sub/0/a', '/sub/1/a', '/sub/2'].map((path) => container.file(path)));
  t.strictSame(await read(), ['a1', 'a1', 'b1']);
  await app.configMap.edit({ a: 'a2' });
  await container.untilFile('/sub/0/a', 'a2');
  await until('the old copy to go', async () => (await container.file('/sub/1/a')) === undefined);
  t.strictSame(await read(), ['a2', undefined, 'b1'], '"." follows an edit, and "..data" is emptied by it');
});

t.test('in a projected volume, the last source that has a path gives its content', async (t) => {
  const app = site.app(t);
  await Promise.all([app.configMap.create({ a: 'map', b: 'map' }), app.secret.create({ a: 'secret' })]);
  const projected = { sources: [sources.configMap(app), { secret: { name: app.secret.name } }] };
  const container = await start(app, mounting({ projected }, 'a', 'b'));
  t.strictSame([await container.file('/sub/0'), await container.file('/sub/1')], ['secret', 'map']);
});

t.test('a projected volume needs all its sources, even those that no subPath leads to', async (t) => {
  const app = site.app(t);
  await app.configMap.create();
  const projected = { sources: [sources.configMap(app), { secret: { name: app.secret.name } }] };
  const volumeMounts = [{ name: 'config', mountPath: '/a', subPath: 'a' }];
  const shape = { container: { volumeMounts }, pod: { volumes: [{ name: 'config', projected }] } };
  t.match(await refusal(app, shape), /^FailedMount: .*secret .* not found/);
});

async function withBinaryKey(t: Test) {
  const app = await withChildren(t);
  await app.configMap.patch({ binaryData: { binary: base64('bytes') } });
  return app;
}

t.test('a key in binaryData reaches files, but neither envFrom nor an optional configMapKeyRef', async (t) => {
  const app = await withBinaryKey(t);
  const { name } = app.configMap;
  const shape = mounting(sources.configMap(app, { items: [{ key: 'binary', path: 'binary' }] }));
  const env = [{ name: 'VAR', valueFrom: { configMapKeyRef: { name, key: 'binary', optional: true } } }];
  const container = await start(app, {
    ...shape,
    container: { ...shape.container, env, envFrom: [fromConfigMap(name)] },
  });
  t.equal(await container.file('/whole/binary'), 'bytes');
  t.strictSame(await Promise.all(['a', 'binary', 'VAR'].map((name) => container.env(name))), [
    'a1',
    undefined,
    undefined,
  ]);
});

t.test('a required configMapKeyRef takes a key in binaryData for missing', async (t) => {
  const app = await withBinaryKey(t);
  const shape = { container: { env: [configMapKey(app.configMap.name, 'binary')] } };
  t.match(await refusal(app, shape), /^Failed: .*couldn't find key binary in ConfigMap/);
});

t.test('envFrom passes on a key that is no name for a shell, and a later source or env hides a key', async (t) => {
  const app = site.app(t);
  await app.configMap.create({ '1st.key-x': 'odd', a: 'map', b: 'map' });
  await app.secret.create({ a: 'secret' });
  const shape = app.readingBoth();
  const container = await start(app, { container: { ...shape.container, env: [{ name: 'b', value: 'literal' }] } });
  t.strictSame(await Promise.all(['1st.key-x', 'a', 'b'].map((name) => container.env(name))), [
    'odd',
    'secret',
    'literal',
  ]);
});

t.test('a pod starts although volumes that no container mounts are missing', async (t) => {
  const app = site.app(t);
  const volumes = Object.values(sources).map((source, index) => ({ name: `unused${index}`, ...source(app) }));
  const container = await start(app, { container: {}, pod: { volumes } });
  t.equal(await container.env('HOSTNAME'), container.pod.metadata.name);
});

t.test('a container that restarts in an old pod reads the live content for its environment', async (t) => {
  const app = await withChildren(t);
  const container = await start(app);
  const { uid } = container.pod.metadata;
  const read = async () => [await container.env('a'), await container.env('secret_a')];
  await Promise.all([app.configMap.edit({ a: 'a2' }), app.secret.edit({ a: 'a2' })]);
  await Promise.all([container.untilFile('/config/map/a', 'a2'), container.untilFile('/config/secret/a', 'a2')]);
  t.strictSame(await read(), ['a1', 'a1']);
  await container.restart();
  t.strictSame([container.pod.metadata.uid, await read()], [uid, ['a2', 'a2']]);
});

t.test('an immutable ConfigMap that is made anew stays as it was while a pod on the node uses its name', async (t) => {
  const [first, second, third] = [site.app(t), site.app(t), site.app(t)];
  const { configMap } = first;
  const make = (a: string) =>
    site.api.create({
      kind: 'ConfigMap',
      metadata: { namespace: site.namespace, name: configMap.name },
      immutable: true,
      data: { a },
    });
  const mount = mounting(sources.configMap(first));
  const shape = { ...mount, container: { ...mount.container, ...envFrom(fromConfigMap(configMap.name)).container } };
  const read = async (container) => [await container.env('a'), await container.file('/whole/a')];

  await make('old');
  const old = await start(first, shape);
  await configMap.delete();
  await make('new');
  t.strictSame(await read(await start(second, shape)), ['old', 'old'], 'even a new pod gets the old content');
  await old.restart();
  t.strictSame(await read(old), ['old', 'old'], 'and so does a restarted container');

  for (const app of [first, second]) await site.api.call('DELETE', app.path);
  await until('both pods to go', async () => [...(await first.pods()), ...(await second.pods())].length === 0);
  t.strictSame(await read(await start(third, shape)), ['new', 'new'], 'once the last pod has gone, it is read again');
});
