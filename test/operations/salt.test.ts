import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import type { Json } from '../../scripts/control-plane/api.ts';
import { succeed } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { childManifest, envFrom, fromSecret, recordOf, stampOf } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 2;

const reading = (app: App) => envFrom(fromSecret(app.secret.name));
const recreate = ({ secret }: App, data?: Json) => secret.delete().then(() => secret.create(data));

t.test("with the chart's defaults, the right guess at a Secret gives neither its stamp nor its record", async (t) => {
  const swell = await install(t, plane);
  const app = swell.app();
  await app.deploy(reading(app));
  const [stored, secret] = [await app.get(), await swell.api.call('GET', app.secret.path)];
  const stampFrom = async (guess: Json, ...flags: string[]) => {
    const files = [app.manifest(reading(app)), guess].map((one) => JSON.stringify(one)).join('\n---\n');
    return JSON.parse(await succeed(swell.command(['review', '-o', 'json', '-f', '-', ...flags], files))).items[0]
      .stamp;
  };
  const guess = childManifest('Secret', app.namespace, app.secret.name, { a: '1', b: '1' });
  t.not(await stampFrom(guess), stampOf(stored));
  t.equal(await stampFrom(guess, '--salt-secrets'), null);
  t.equal(await stampFrom(secret, '--salt-secrets'), stampOf(stored), 'someone who can read the Secret can');
  t.match(recordOf(stored).children[app.secret.label], /_salted$/);
  t.notMatch(JSON.stringify(stored), secret.metadata.uid);

  for (let again = 0; again < 2; again++) await recreate(app).then(() => swell.caughtUp());
  await swell.restart();
  await swell.caughtUp();
  t.equal(await app.rollouts(), 0, 'the same data anew restarts nothing');
  await app.rollsOn(() => recreate(app, { a: '2' }));
});

t.test('turning the salt on or off, with a hash key too, restarts nothing and loses nothing', async (t) => {
  const swell = await install(t, plane, { values: { saltSecrets: false } });
  const [app, edited] = [swell.app(), swell.app()];
  await Promise.all([app, edited].map((one) => one.deploy(reading(one))));
  const keys = join(swell.folder, 'keys');
  writeFileSync(keys, 'k'.repeat(16));
  const entries = new Set([recordOf(await app.get()).children[app.secret.label]]);
  for (const flags of [
    ['--salt-secrets'],
    ['--salt-secrets', `--hash-key-file=${keys}`],
    [`--hash-key-file=${keys}`],
  ]) {
    await edited.rollsOn(() => swell.restart(flags, () => edited.secret.edit({ a: flags.join() })));
    await swell.caughtUp();
    entries.add(recordOf(await app.get()).children[app.secret.label]);
  }
  t.same([await app.rollouts(), await edited.rollouts(), entries.size], [0, 3, 4]);
});
