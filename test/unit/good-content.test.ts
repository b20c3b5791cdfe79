import { fromConfigMap, PINNED, workloadKinds } from '../fixtures/manifests.ts';
import type { App } from '../simulator/app.ts';
import { Cluster } from '../simulator/cluster.ts';
import { scenario } from '../simulator/scenario.ts';
import { all, currentOn, deployPinned, ONLY_KEY_A, TAKEN_BACK, TWO_AT_A_TIME } from '../simulator/shapes.ts';

// Good content arrives, and is not blamed for trouble that has another cause.

const SLOW = { program: () => 'slow' as const };
const PAST_THE_DEADLINE = 700;
const scalableKinds = ['Deployment', 'StatefulSet'];

const delivery = (app: App) => ({ ...app.outcome, rollbacks: app.events('RolledBack') });
const delivered = (value: string, pods = 3) => ({ phase: 'Current', runsOn: Array(pods).fill(value), rollbacks: [] });

for (const kind of workloadKinds) {
  for (const isAway of [false, true]) {
    const meanwhile = isAway ? ', while swell is away,' : '';
    scenario(`${kind}: a pod that gets a node after the deadline${meanwhile} has its usual time to start`, (t) => {
      const { cluster, app } = deployPinned(kind, SLOW);
      cluster.setNodes('full');
      app.config.edit({ a: '2' });
      cluster.until(() => app.rollouts);
      if (isAway) cluster.swell.stop();
      cluster.run(PAST_THE_DEADLINE);
      cluster.setNodes('healthy');
      cluster.run(10);
      if (isAway) cluster.swell.start();
      cluster.settle();
      t.same(delivery(app), delivered('2'));
    });
  }

  scenario(`${kind}: an app that restarts three times at every start gets its edit`, (t) => {
    const { cluster, app } = deployPinned(kind, { program: ({ restarts }) => restarts < 3 && 'fatal' });
    app.config.edit({ a: '2' });
    cluster.settle();
    t.same(delivery(app), delivered('2'));
  });

  scenario(`${kind}: two ConfigMaps that changed together go out together once a typo in one is fixed`, (t) => {
    const cluster = new Cluster();
    const other = cluster.configMap('other', { c: '1' });
    const app = cluster.deploy(kind, { annotations: PINNED, alsoReads: [other] });
    app.config.edit({ a: 'fatal' });
    other.edit({ c: '2' });
    cluster.settle();
    t.same([app.outcome, app.runsOn('c')], [TAKEN_BACK, all('1')]);
    app.config.edit({ a: '2' });
    cluster.settle();
    t.same([app.outcome, app.runsOn('c')], [currentOn('2'), all('2')]);
    t.notOk(
      app.starts.some(({ read }) => read.a === '2' && read.c === '1'),
      "the fix never runs with the other's old content",
    );
  });

  scenario(`${kind}: content that was rejected, approved and has baked can be gone back to by an undo`, (t) => {
    let isBackendReady = false;
    const { cluster, app } = deployPinned(kind, {
      program: ({ read }) => read.a === '2' && !isBackendReady && 'fatal',
    });
    app.config.edit({ a: '2' });
    cluster.settle();
    t.same(app.outcome, TAKEN_BACK);
    isBackendReady = true;
    app.approve();
    cluster.settle();
    app.config.edit({ a: '3' });
    cluster.settle();
    app.rolloutUndo();
    cluster.settle();
    t.same(app.outcome, { phase: 'RolledBack', runsOn: all('2') });
  });

  for (const when of ['before', 'after']) {
    scenario(`${kind}: a fix that only removes a key is tried, after an undo ${when} swell went down`, (t) => {
      const { cluster, app } = deployPinned(kind);
      app.config.edit({ a: '2', extra: 'wrong' });
      cluster.settle();
      if (when === 'after') cluster.swell.stop();
      app.rolloutUndo();
      cluster.run(120);
      cluster.swell.stop();
      app.config.edit({ extra: null });
      cluster.run(60);
      cluster.swell.start();
      cluster.settle();
      t.same([app.outcome, app.runsOn('extra')], [currentOn('2'), all('nothing')]);
    });
  }

  scenario(`${kind}: healthy pods stay when a bad edit is reverted, though an unread key changed earlier`, (t) => {
    const { cluster, app } = deployPinned(kind, ONLY_KEY_A);
    app.config.edit({ b: '2' });
    cluster.run(60);
    const before = app.podUids;
    app.config.edit({ a: 'broken' });
    cluster.run(20);
    const healthy = app.podUids.filter((uid) => before.includes(uid));
    app.config.edit({ a: '1' });
    cluster.settle();
    t.same([app.outcome, app.podUids.filter((uid) => before.includes(uid))], [currentOn('1'), healthy]);
  });

  scenario(`${kind}: a Secret rolls with the pin after a cleaner has deleted the pinned ConfigMap`, (t) => {
    const { cluster, app } = deployPinned(kind);
    app.config.delete();
    cluster.run(120);
    app.secret.edit({ password: '2' });
    cluster.settle();
    t.same([app.runsOn(), app.runsOn('password'), app.rollouts], [all('1'), all('2'), 1]);
  });

  scenario(`${kind}: a new template brings an injected container the keys that only it reads`, (t) => {
    const cluster = new Cluster();
    cluster.store.webhooks.unshift(({ object }) => {
      if (object.kind !== 'Pod') return object;
      object.spec.volumes = [{ name: 'agent', configMap: { name: 'web-config' } }];
      object.spec.containers.push({ name: 'agent', image: 'agent', volumeMounts: [{ name: 'agent' }] });
      return object;
    });
    const app = cluster.deploy(kind, { annotations: PINNED, ...ONLY_KEY_A });
    app.config.edit({ b: '2' });
    cluster.run(120);
    app.setImage('app:2');
    cluster.settle();
    t.same([app.runsOn('b', 'agent'), app.rollouts], [all('2'), 1]);
  });
}

for (const kind of scalableKinds) {
  scenario(`${kind}: a pod that is added in the bake, and gets a node late, has its usual time to start`, (t) => {
    const { cluster, app } = deployPinned(kind, SLOW);
    app.config.edit({ a: '2' });
    cluster.until(() => app.isReadyOn('2'));
    cluster.run(10);
    cluster.setNodes('full');
    app.scale(4);
    cluster.run(PAST_THE_DEADLINE);
    cluster.setNodes('healthy');
    cluster.settle();
    t.same(delivery(app), delivered('2', 4));
  });

  scenario(`${kind}: a pod that is starting when swell returns to an old bake has its usual time`, (t) => {
    const { cluster, app } = deployPinned(kind, SLOW);
    app.config.edit({ a: '2' });
    cluster.until(() => app.isReadyOn('2'));
    cluster.run(10);
    cluster.swell.stop();
    cluster.run(PAST_THE_DEADLINE);
    app.scale(4);
    cluster.run(10);
    cluster.swell.start();
    cluster.settle();
    t.same(delivery(app), delivered('2', 4));
  });

  scenario(`${kind}: an init container's one retry is not blamed when an added pod finds no node`, (t) => {
    const { cluster, app } = deployPinned(kind, {
      pod: { initContainers: [{ name: 'init', image: 'init', envFrom: [fromConfigMap('web-config')] }] },
      program: ({ container, restarts, read }) => container === 'init' && read.a === '2' && restarts === 0 && 'fatal',
    });
    app.config.edit({ a: '2' });
    cluster.until(() => app.isReadyOn('2'));
    cluster.run(10);
    cluster.setNodes('full');
    app.scale(4);
    cluster.settle();
    t.same([app.runsOn(), app.events('RolledBack')], [[...all('2'), 'nothing (not ready)'], []]);
  });

  for (const [when, seconds] of Object.entries({ 'while it is tried': 6, 'after its rollback': 300 })) {
    scenario(`${kind}: a ConfigMap ends up with the only image that understands it, which comes ${when}`, (t) => {
      const { cluster, app } = deployPinned(kind, {
        program: ({ read, image }) => read.a === '2' && image === 'app:1' && 'fatal',
      });
      app.config.edit({ a: '2' });
      cluster.until(() => app.rollouts);
      cluster.run(seconds);
      app.setImage('app:2');
      cluster.settle();
      t.same([app.outcome, app.pods.map((pod) => app.lastStartOf(pod)?.image)], [currentOn('2'), all('app:2')]);
    });
  }
}

// A StatefulSet would wait for the pod with the bad image, whatever the undo says.
for (const kind of ['Deployment', 'DaemonSet']) {
  for (const [when, seconds] of Object.entries({ 'at once': 10, 'after its third restart': 90 })) {
    scenario(`${kind}: an image that crashes during the bake, and is undone ${when}, rejects nothing`, (t) => {
      const { cluster, app } = deployPinned(kind);
      app.config.edit({ a: '2' });
      cluster.until(() => app.isReadyOn('2'));
      cluster.run(5);
      app.setImage('app:fatal');
      cluster.run(seconds);
      app.rolloutUndo();
      cluster.settle();
      t.same(delivery(app), delivered('2'));
    });
  }
}

scenario("a DaemonSet's pod that crashed on its node before the edit is not held against the edit", (t) => {
  const { cluster, app } = deployPinned('DaemonSet', { spec: TWO_AT_A_TIME });
  cluster.setNodes('crashing', 'node-1');
  app.restartContainer(app.pods.find(({ spec }) => spec.nodeName === 'node-1'));
  cluster.run(300);
  app.config.edit({ a: '2' });
  cluster.settle();
  t.same([app.runsOn(), app.events('RolledBack')], [['2', '2', '2 (not ready)'], []]);
});

for (const state of ['dead', 'stalled'] as const) {
  scenario(`a DaemonSet with a ${state} node goes back to the last edit that ran on all the others`, (t) => {
    const { cluster, app } = deployPinned('DaemonSet', { spec: TWO_AT_A_TIME });
    cluster.setNodes(state, 'node-1');
    app.config.edit({ a: '2' });
    cluster.run(PAST_THE_DEADLINE);
    app.config.edit({ a: 'fatal' });
    cluster.settle();
    const serving = app.runsOn().filter((value) => !value.startsWith('nothing'));
    t.same([serving, app.events('RolledBack').length], [['2', '2'], 1]);
  });
}
