import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { base64, childManifest, recordOf, secretKey, STAMP, stampOf } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 2;

t.test('a Secret value, plain or base64, shows in no log, Event, warning, metric or annotation', async (t) => {
  const swell = await install(t, plane, { values: { logLevel: 'trace' } });
  const values = ['MARKED-first-value', 'MARKED-other-value'];
  const [app, fromWave] = [swell.app(), swell.app()];
  const shape = { container: { env: [secretKey(app.secret.name, 'a'), secretKey(app.secret.name, 'b')] } };
  // kubectl copies the values into an annotation, where even a watch of metadata sees them.
  const apply = (data) =>
    swell.kubectl(
      ['apply', '-f', '-'],
      JSON.stringify(childManifest('Secret', swell.namespace, app.secret.name, data)),
    );
  await apply({ a: values[0] });
  const shown: unknown[] = [await app.create(shape)];
  await app.event('ChildMissing');
  await app.rollsOn(() => apply({ a: values[0], b: values[0] }));
  await app.rollsOn(() => apply({ a: values[1], b: values[0] }));
  await app.event('ConfigChanged', /key a/);
  await swell.restart([], () => fromWave.create({ ...shape, templateAnnotations: { [STAMP]: '0'.repeat(64) } }));
  await fromWave.event('ConfigChanged');

  const metrics = await (await fetch(`http://127.0.0.1:${swell.swell.ports.metrics}/metrics`)).text();
  shown.push(
    await app.setImage('app:2'),
    await app.history(),
    await swell.api.list('Event', swell.namespace),
    swell.output(),
    metrics,
  );
  const text = JSON.stringify(shown);
  t.match(text, app.secret.name);
  t.same(
    values
      .flatMap((value) => [value, base64(value), hash('sha256', value, 'base64'), hash('sha256', value)])
      .filter((form) => text.includes(form)),
    [],
  );
});

t.test('hash keys', async (t) => {
  const swell = await install(t, plane);
  const keyFile = (...keys: string[]) => {
    const path = join(swell.folder, keys.join());
    writeFileSync(path, keys.map((key) => `${key.repeat(16)}\r\n`).join(''));
    return [`--hash-key-file=${path}`];
  };
  const [steady, edited] = [swell.app(), swell.app()];
  for (const app of [steady, edited]) await app.deploy(app.readingBoth());
  const marks = async (app) => {
    const object = await app.get();
    return [stampOf(object), ...Object.values(recordOf(object).children)];
  };
  const rekeyed = async (args: string[], meanwhile?: () => Promise<unknown>) => {
    const before = recordOf(await steady.get()).key;
    await swell.restart(args, meanwhile);
    for (const app of [steady, edited])
      await app.until('a record under the new key', (object) => recordOf(object).key !== before);
  };

  await rekeyed(keyFile('a'));
  await rekeyed(keyFile('b', 'a'), () => edited.secret.edit({ a: '2' }));
  t.same(
    [await steady.rollouts(), await edited.rollouts()],
    [0, 1],
    'adding and rotating a key restarts nothing and loses nothing',
  );

  const keyed = await marks(edited);
  await rekeyed([]);
  await edited.event('UnknownHashKey');
  t.same([await steady.rollouts(), await edited.rollouts()], [0, 1], 'a record under an unknown key is taken over');
  await swell.api.call('DELETE', edited.path);
  await edited.create(edited.readingBoth());
  const guessed = await marks(edited);
  t.same(
    guessed.filter((mark) => keyed.includes(mark)),
    [],
    'a right guess at the values matches nothing that was made with a key',
  );
});
