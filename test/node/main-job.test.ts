import t from 'tap';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import { INVALID_SCHEDULER, workloadKinds } from '../fixtures/manifests.ts';
import type { Container } from './fixtures/container.ts';
import { openSite } from './fixtures/site.ts';

const site = await openSite(t);
await site.install();
t.jobs = 8;

const ways = [
  { way: 'environment', shape: 'byEnvironment', map: 'a', secret: 'secret_a', ask: 'env' },
  { way: 'file', shape: 'byFile', map: '/config/map/a', secret: '/config/secret/a', ask: 'file' },
] as const;

for (const kind of workloadKinds) {
  for (const { way, shape, map, secret, ask } of ways) {
    t.test(`${kind}, by ${way}: held, released, and rolled once for each change`, async (t) => {
      const app = site.app(t, kind);
      const answers = async ([container]: Container[]) => [await container![ask](map), await container![ask](secret)];

      await app.secret.create({ a: 'first secret' });
      await app.create(app[shape]());
      const held = await until('a pod', async () => (await app.pods())[0]);
      await app.event('SchedulingDisabled');
      t.strictSame([held.spec.schedulerName, held.spec.nodeName], [INVALID_SCHEDULER, undefined], 'its pod waits');

      await app.configMap.create({ a: 'first' });
      t.strictSame(await answers(await app.runsOn({ [map]: 'first' })), ['first', 'first secret']);

      await app.configMap.edit({ a: 'second' });
      t.strictSame(await answers(await app.runsOn({ [map]: 'second' })), ['second', 'first secret']);

      await app.secret.edit({ a: 'second secret' });
      t.strictSame(await answers(await app.runsOn({ [secret]: 'second secret' })), ['second', 'second secret']);

      t.match(await succeed(site.command(['status', app.label, '--wait'])), /Current/);
      t.strictSame(
        app.starts().map((start) => [start[map], start[secret]]),
        [
          ['first', 'first secret'],
          ['second', 'first secret'],
          ['second', 'second secret'],
        ],
        'no other container ever started',
      );
    });
  }
}

t.test('a change that crashes the app is followed by its fix', async (t) => {
  const app = await site.app(t).deploy();
  await app.runsOn({ a: '1' });
  await app.configMap.edit({ a: 'crash' });
  const exitCodeOf = (pod) => pod.status.containerStatuses?.[0].lastState.terminated?.exitCode;
  t.equal(await until('a crash', async () => (await app.pods()).map(exitCodeOf).find(Boolean), 90, 300), 1);
  await app.configMap.edit({ a: 'fixed' });
  const [container] = await app.runsOn({ a: 'fixed' });
  t.equal(await container!.env('a'), 'fixed');
});
