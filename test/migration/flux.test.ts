import { dirname, join } from 'node:path';
import t from 'tap';
import { execute, succeed } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, sharedPlane } from '../fixtures/installation.ts';
import { PAUSED, RESUMED, type Shape } from '../fixtures/manifests.ts';

// Flux's controller does not run. It applies by force, and removes the fields of each manager named kubectl-something.

const plane = await sharedPlane(t);
const swell = await install(t, plane);
t.jobs = 3;

function sync(app: App, shape?: Shape) {
  const path = `${app.path}?fieldManager=kustomize-controller&force=true`;
  return swell.api.call('PATCH', path, app.manifest(shape), 'apply-patch+yaml');
}

async function synced(shape?: Shape) {
  const app = swell.app();
  await app.configMap.create();
  await sync(app, shape);
  return app;
}

function plugin(...args: string[]) {
  const program = join(dirname(swell.build.program), 'kubectl-swell.mjs');
  return execute(process.execPath, [program, ...args, '-n', swell.namespace], {
    env: { KUBECONFIG: plane.kubeconfig },
  });
}

t.test("kubectl swell writes under none of kubectl's names, so a pause and an approval outlast a sync", async (t) => {
  const app = await synced();
  t.match(await plugin('pause', app.label), { status: 0, stderr: /^$/ });
  await app.configMap.edit({ a: '2' });
  await app.rollsOn(() => succeed(plugin('approve', app.label)));
  const managers = (await app.history()).flatMap(({ metadata }) =>
    metadata.managedFields.map(({ manager }) => manager),
  );
  t.notMatch(managers.join(), /kubectl/);
  t.match((await sync(app)).metadata.annotations, PAUSED);
  t.equal(await app.rollouts(), 1);
});

for (const [command, inGit, agreeing] of [
  ['pause', RESUMED, 'resume'],
  ['resume', PAUSED, 'pause'],
] as const) {
  t.test(`${command} warns if the manifest says otherwise`, async (t) => {
    const app = await synced({ annotations: inGit });
    t.match(await plugin(agreeing, app.label), { status: 0, stderr: /^$/ });
    t.match(await plugin(command, app.label), { status: 0, stderr: /Flux sets swell\/paused .* will undo this/ });
    t.match((await sync(app, { annotations: inGit })).metadata.annotations, inGit);
  });
}
