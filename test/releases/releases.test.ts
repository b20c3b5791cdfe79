// Holds this build to every release in captured/. It may add to what a release stored and offered, and take nothing away.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { renderChart } from '../../scripts/control-plane/chart.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import { sharedPlane, THIS_BUILD } from '../fixtures/installation.ts';
import { listOffered, WITHDRAWN, type Offered } from './offered.ts';
import { states } from './states.ts';
import { keyFlags, phasesOf, restore, type Stored } from './stored.ts';

const CAPTURED = join(import.meta.dirname, 'captured');
const releases = readdirSync(CAPTURED);
const read = (release: string, file: string) => JSON.parse(readFileSync(join(CAPTURED, release, file), 'utf8'));

const plane = await sharedPlane(t);
t.jobs = 4;

async function upgrade(t: Test, stored: Stored) {
  const swell = await restore(t, plane, stored);
  const cases = stored.workloads.map(({ state, object }) => ({
    state: states[state]!,
    app: swell.app(object.kind, object.metadata.name),
    template: object.spec.template,
  }));
  const eventsOf = (selector: string) =>
    swell.api.list('Event', swell.namespace, `fieldSelector=source=swell,${selector}`);
  const podIds = async () => (await swell.api.list('Pod', swell.namespace)).map(({ metadata }) => metadata.uid).sort();
  const rolloutCounts = () => Promise.all(cases.map(async ({ app }) => `${app.name}: ${await app.rollouts()}`));
  const each = (count: number) => cases.map(({ app }) => `${app.name}: ${count}`);
  await Promise.all(
    cases.map(({ state, app }) =>
      ['Current', 'Pending'].includes(state.phase)
        ? app.running()
        : until('a pod', async () => (await app.pods()).length),
    ),
  );
  const pods = await podIds();

  await swell.start(keyFlags(swell, stored.hashKeys));
  await swell.registerWebhook();
  await swell.caughtUp();
  t.same(
    await phasesOf(swell, stored.hashKeys).then((phases) => cases.map(({ app }) => `${app.name}: ${phases[app.name]}`)),
    cases.map(({ state, app }) => `${app.name}: ${state.phase}`),
    'each is in the phase that the release left it in',
  );
  t.same(
    // That one is about what the user wrote, and the fixtures do exclude what the environment reads.
    (await eventsOf('type=Warning,reason!=ChildMissing'))
      .map(({ message }) => message)
      .filter((message) => !message.includes('read only by environment')),
    [],
    'nothing that it reads gets a warning',
  );

  // The annotation takes each workload through the webhook too.
  await Promise.all(
    cases.map(({ state, app }) => Promise.all([app.annotate({ seen: 'yes' }), state.harmlessChange?.(app, swell)])),
  );
  await swell.caughtUp();
  t.same(await rolloutCounts(), each(0), 'no pod template has changed');
  t.same(await podIds(), pods, 'no pod was replaced');
  for (const { app, template } of cases)
    t.has((await app.get()).spec.template, template, `${app.name} has the release's template`);
  // What follows would only run out of time.
  if (!t.passing()) return;

  await Promise.all(cases.map(({ state, app }) => state.nextChange(app, swell)));
  for (const { state, app } of cases) await app.event(state.reason);
  await swell.caughtUp();
  t.same(await rolloutCounts(), each(1), 'the next change is delivered, once');
}

t.ok(releases.length > 0, 'a release has been captured');

for (const release of releases) {
  for (const file of readdirSync(join(CAPTURED, release)).filter((name) => name.startsWith('stored-')))
    t.test(`an upgrade from ${release} restarts nothing, and delivers the next change: ${file}`, (t) =>
      upgrade(t, read(release, file)),
    );
}

t.test('every name that a release offered is still offered', async (t) => {
  const today = await listOffered(t, plane, THIS_BUILD);
  for (const release of releases) {
    for (const [topic, names] of Object.entries(read(release, 'offered.json') as Offered))
      t.same(
        names.filter((name) => !today[topic]?.includes(name) && !WITHDRAWN[topic]?.includes(name)),
        [],
        `${release}: ${topic}`,
      );
    await t.resolves(
      renderChart('swell', 'swell', read(release, 'values.json')),
      `${release}: the chart takes its values file`,
    );
  }
});
