import {
  configMapKey,
  fromConfigMap,
  fromSecret,
  isReady,
  OPT_IN,
  PAUSED,
  RESUMED,
  STAMP,
  stampOf,
  workloadKinds,
} from '../fixtures/manifests.ts';
import type { App } from '../simulator/app.ts';
import { Cluster } from '../simulator/cluster.ts';
import { scenario } from '../simulator/scenario.ts';
import { all, currentOn, deploy } from '../simulator/shapes.ts';

// Which pods are replaced follows from what they started on. Where swell has no record of that, it goes by the
// evidence, or says that it assumes. Nothing here is pinned.

const CONFIG_ONLY = { envFrom: [fromConfigMap('web-config')] };
const RELOADER = { reloader: true, webhook: false, pinning: false };
const AUTO = { optIn: false, annotations: { 'reloader.stakater.com/auto': 'true' } };

/** Does each thing, and lets ten seconds pass after it. */
function inTurn(cluster: Cluster, ...steps: (() => unknown)[]) {
  for (const step of steps) {
    step();
    cluster.run(10);
  }
}
const editOf = (app: App, a: string) => () => app.config.edit({ a });

const starts = {
  'a container restarts': (app: App) => app.restartContainer(),
  'a pod is replaced': (app: App) => app.deletePod(),
};
for (const kind of workloadKinds) {
  for (const [what, start] of Object.entries(starts)) {
    scenario(`${kind}: if ${what} during a pause and the edit is reverted, it rolls once`, (t) => {
      const { cluster, app } = deploy(kind, { annotations: PAUSED });
      inTurn(cluster, editOf(app, '2'), () => start(app), editOf(app, '1'));
      t.match(app.events('RolloutPending').at(-1), /since been reverted/);
      t.same(app.outcome, { phase: 'Pending', runsOn: ['1', '1', '2'] });
      app.annotate(RESUMED);
      cluster.run(300);
      t.same([app.outcome, app.rollouts], [currentOn('1'), 1]);
    });
  }
}

scenario('a container that restarts while an edit settles is replaced though that is reverted', (t) => {
  const { cluster, app } = deploy('Deployment', { annotations: { 'swell/settle': '25s' } });
  inTurn(cluster, editOf(app, '2'), () => app.restartContainer(), editOf(app, '1'));
  cluster.run(300);
  t.same([app.outcome, app.rollouts], [currentOn('1'), 1]);
});

for (const restarts of [true, false]) {
  const what = restarts ? 'replaces a pod that started meanwhile' : 'restarts nothing if no pod started meanwhile';
  scenario(`a revert that comes while swell is down ${what}`, (t) => {
    const { cluster, app } = deploy('Deployment', { annotations: PAUSED });
    inTurn(cluster, editOf(app, '2'), () => restarts && app.restartContainer());
    cluster.swell.stop();
    inTurn(cluster, editOf(app, '1'), () => app.annotate(RESUMED));
    cluster.swell.start();
    cluster.run(300);
    t.same([app.outcome, app.rollouts, app.events('ConfigReverted').length], [currentOn('1'), +restarts, +restarts]);
  });

  scenario(`a revert after many edits ${restarts ? 'replaces a pod that restarted' : 'keeps the pods'}`, (t) => {
    const { cluster, app } = deploy('Deployment');
    const pods = app.podUids;
    const setPaused = (paused: boolean) => () => app.patch(({ spec }) => (spec.paused = paused));
    inTurn(cluster, setPaused(true), editOf(app, '2'), () => restarts && app.restartContainer());
    for (const a of ['3', '4', '5', '6', '1']) {
      app.config.edit({ a });
      cluster.run(90);
    }
    setPaused(false)();
    cluster.run(300);
    t.same([app.outcome, app.podUids.filter((uid) => pods.includes(uid))], [currentOn('1'), restarts ? [] : pods]);
  });
}

scenario('a failed rollout whose stuck pod starts after a revert is not announced as completed', (t) => {
  const { cluster, app } = deploy('Deployment', { replicas: 1 });
  app.config.edit({ a: 'broken' });
  cluster.until(() => app.events('RolloutFailed').length);
  const stuck = app.pods.find((pod) => !isReady(pod));
  app.annotate(PAUSED);
  inTurn(cluster, editOf(app, '1'), () => app.restartContainer(stuck));
  cluster.run(300);
  t.same([app.podUids, app.runsOn(), app.events('RolloutComplete')], [[stuck.metadata.uid], ['1'], []]);
});

for (const how of ['undo', 'replace']) {
  scenario(`going back by ${how} from a version with a new Secret and a bad image keeps the healthy pods`, (t) => {
    const { cluster, app } = deploy('Deployment', { container: CONFIG_ONLY });
    const [pods, { template }] = [app.podUids, app.object.spec];
    inTurn(
      cluster,
      () => app.replace({ container: { image: 'unpullable' } }),
      () => (how === 'undo' ? app.rolloutUndo() : app.replace()),
    );
    cluster.run(300);
    t.same([app.object.spec.template, app.podUids], [template, pods]);
  });
}

scenario('opting in a workload that reads nothing restarts nothing, and warns', (t) => {
  const { cluster, app } = deploy('Deployment', { optIn: false, container: { envFrom: [] } });
  t.match(app.annotate({ [OPT_IN]: 'true' }), [/nothing to follow/]);
  cluster.run(60);
  t.same([app.events('NothingToFollow').length, app.rollouts], [1, 0]);
});

const withSidecar = (side: object) => ({
  containers: [
    { name: 'app', image: 'app', ...CONFIG_ONLY },
    { name: 'side', image: 'side', ...side },
  ],
});

scenario('the restart of a container that does not read the content counts for nothing', (t) => {
  const { cluster, app } = deploy('Deployment', { pod: withSidecar({}), annotations: PAUSED });
  inTurn(cluster, editOf(app, '2'), () => app.restartContainer(app.pods[0], 'side'), editOf(app, '1'));
  app.annotate(RESUMED);
  cluster.run(300);
  t.same([app.outcome, app.rollouts], [currentOn('1'), 0]);
});

scenario("a container's restart counts while another container is blocked", (t) => {
  const { cluster, app } = deploy('Deployment', { pod: withSidecar({ env: [configMapKey('web-config', 'b')] }) });
  inTurn(
    cluster,
    () => app.config.edit({ a: '2', b: null }),
    () => app.restartContainer(),
  );
  t.same(app.outcome, { phase: 'Blocked', runsOn: ['1', '1', '2'] });
  app.config.edit({ a: '1', b: '1' });
  cluster.run(300);
  t.same([app.outcome, app.rollouts], [currentOn('1'), 1]);
});

for (const how of ['an undo', 'a revert']) {
  scenario(`a pod that ${how} brings back is still known to be older than an excluded change`, (t) => {
    const { cluster, app } = deploy('Deployment', { annotations: { 'swell/exclude': 'configmap/web-config' } });
    const pods = app.podUids;
    inTurn(
      cluster,
      editOf(app, '2'),
      () => (how === 'an undo' ? app.setImage('unpullable') : app.secret.edit({ password: 'broken' })),
      () => (how === 'an undo' ? app.setImage('app:1') : app.secret.edit({ password: '1' })),
    );
    t.same(app.podUids, pods);
    app.annotate({ 'swell/exclude': undefined });
    cluster.run(300);
    t.same(app.outcome, currentOn('2'));
  });
}

for (const how of ['removes the stamp', 'replaces the workload']) {
  scenario(`when something ${how}, that is no first adoption`, (t) => {
    const { cluster, app } = deploy('Deployment', AUTO, RELOADER);
    app.config.edit({ a: '2' });
    cluster.run(60);
    const stamp = stampOf(app.object);
    if (how === 'replaces the workload') app.replace();
    else app.annotateTemplate({ [STAMP]: undefined });
    cluster.run(300);
    t.same([app.outcome, app.rollouts, stampOf(app.object)], [currentOn('2'), 3, stamp]);
  });
}

scenario('one write that adds match and changes the data rolls', (t) => {
  const search = { optIn: false, annotations: { 'reloader.stakater.com/search': 'true' } };
  const { cluster, app } = deploy('Deployment', search, RELOADER);
  app.config.annotate({ 'reloader.stakater.com/match': 'true' }, { a: '2' });
  cluster.run(300);
  t.same([app.outcome, app.rollouts], [currentOn('2'), 1]);
});

for (const isEdited of [true, false]) {
  const what = isEdited ? 'rolls if pods started before its edit' : 'restarts nothing if it has not changed since';
  scenario(`a required Secret that came while swell was down ${what}`, (t) => {
    const cluster = new Cluster(RELOADER);
    const app = cluster.deploy('Deployment', { ...AUTO, secret: cluster.secret('late') });
    cluster.swell.stop();
    inTurn(
      cluster,
      () => app.secret.create({ password: '1' }),
      () => isEdited && app.secret.edit({ password: '2' }),
    );
    cluster.swell.start();
    cluster.run(300);
    t.same([app.runsOn('password'), app.rollouts], isEdited ? [all('2'), 1] : [all('1'), 0]);
  });

  scenario(`the end of an exclusion ${isEdited ? 'rolls if' : 'restarts nothing unless'} the content changed`, (t) => {
    const { cluster, app } = deploy('Deployment');
    inTurn(
      cluster,
      () => app.annotate({ 'swell/exclude': app.config.label }),
      () => isEdited && app.config.edit({ a: '2' }),
    );
    t.match(app.events('InvalidAnnotation'), [/read only by environment or subPath/]);
    t.match(app.status, { phase: 'Current', reason: isEdited ? /not counting what is excluded/ : String });
    app.annotate({ 'swell/exclude': undefined });
    cluster.run(300);
    t.same([app.outcome, app.rollouts], isEdited ? [currentOn('2'), 1] : [currentOn('1'), 0]);
  });
}

for (const [option, expected] of Object.entries({ reloadOnCreate: [1, 1], reloadOnDelete: [0, 1] })) {
  scenario(`an optional ConfigMap that comes and goes rolls as ${option} says`, (t) => {
    const cluster = new Cluster({ ...RELOADER, [option]: true });
    const [config, container] = [cluster.configMap('extra'), { envFrom: [fromConfigMap('extra', true)] }];
    const app = cluster.deploy('Deployment', { ...AUTO, config, container });
    const counts = [() => config.create({ a: '1' }), () => config.delete()].map((step) => {
      step();
      cluster.run(60);
      return app.rollouts;
    });
    t.same(counts, expected);
  });
}

scenario('a Secret that was missing at the adoption, and returns rotated, rolls', (t) => {
  const shape = { optIn: false, container: { envFrom: [fromSecret('web-secret')] } };
  const { cluster, app } = deploy('Deployment', shape, { adoptExisting: true });
  inTurn(
    cluster,
    () => app.secret.delete(),
    () => app.annotate({ [OPT_IN]: 'true' }),
    () => app.secret.create({ password: 'rotated' }),
  );
  cluster.run(300);
  t.same([app.runsOn('password'), app.rollouts], [all('rotated'), 1]);
});

scenario('a first adoption restarts nothing, and says what it assumes until a rollout proves it', (t) => {
  const { cluster, app } = deploy('Deployment', { optIn: false, replicas: 1 }, RELOADER);
  inTurn(cluster, editOf(app, '2'), () => app.annotate(AUTO.annotations));
  const reason = new RegExp(`assumed.*${app.pods[0].metadata.name} may have started before its last write`);
  t.match([app.status, app.rollouts], [{ phase: 'Current', reason }, 0]);
  app.config.edit({ a: '3' });
  cluster.run(300);
  t.same([app.runsOn(), app.status.reason], [['3'], 'all pods run on the current configuration']);
});

scenario('a key that was removed during an exclusion rolls when that ends, under another leader too', (t) => {
  const { cluster, app } = deploy('Deployment', { annotations: { 'swell/exclude': 'configmap/web-config' } });
  cluster.swell.stop();
  inTurn(
    cluster,
    () => app.config.edit({ a: null }),
    () => cluster.swell.start(),
    () => app.annotate({ 'swell/exclude': undefined }),
  );
  cluster.run(300);
  t.same([app.outcome, app.rollouts], [currentOn('nothing'), 1]);
});

scenario('excluding one more key restarts nothing, nor does ending an exclusion that all pods came after', (t) => {
  const { cluster, app } = deploy('Deployment', { replicas: 0 });
  const exclude = (...keys: string[]) => {
    const list = keys.map((key) => `${app.config.label}/${key}`).join();
    return () => app.annotate({ 'swell/exclude': list });
  };
  inTurn(cluster, exclude('a'), editOf(app, '2'), exclude('a', 'b'), () => app.scale(3), exclude());
  cluster.run(300);
  t.same([app.outcome, app.rollouts], [currentOn('2'), 0]);
});
