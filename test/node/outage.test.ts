import t from 'tap';
import { isHeld } from '../fixtures/manifests.ts';
import { openSite } from './fixtures/site.ts';

t.test('while swell is down pods still start, and what changed meanwhile goes out when it is back', async (t) => {
  const site = await openSite(t);
  await site.install();
  const [edited, held, created] = [site.app(t), site.app(t, 'StatefulSet'), site.app(t)];
  await edited.deploy();
  await edited.runsOn({ a: '1' });
  t.ok(isHeld((await held.create()).body));

  await site.swell.scale(0);
  await edited.configMap.edit({ a: '2' });
  await Promise.all([held, created].flatMap((app) => [app.configMap.create(), app.secret.create()]));
  await created.create();
  await created.runsOn({ a: '1' });
  const [old] = await edited.containers();
  await old!.untilFile('/config/map/a', '2');
  t.strictSame([await old!.env('a'), held.starts()], ['1', []], 'nothing is rolled or released');

  await site.swell.scale(1);
  const [[rolled], [released]] = await Promise.all([edited.runsOn({ a: '2' }), held.runsOn({ a: '1' })]);
  t.strictSame([await rolled!.env('a'), await released!.env('a')], ['2', '1']);
});
