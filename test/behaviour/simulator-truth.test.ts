import t from 'tap';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import { install, PINNING, sharedPlane } from '../fixtures/installation.ts';
import { PINNED, workloadKinds } from '../fixtures/manifests.ts';
import { deployPinned } from '../simulator/shapes.ts';

// The unit tests trust the simulator. Here the same sequence has to end alike on it and on Kubernetes' own controllers.

const swell = await install(t, await sharedPlane(t), { values: { ...PINNING, bake: '2s' } });
t.jobs = 3;

/** A pinned workload. Each change returns once things are quiet again. */
interface Subject {
  edit: (a: string) => unknown;
  undo: () => unknown;
  look: () => Promise<{ runsOn: string[]; rollouts: number; podUids: string[]; phase?: string }>;
}

function onSimulator(kind: string, replicas: number): Subject {
  const { cluster, app } = deployPinned(kind, { replicas }, { nodes: 1 });
  const settled = (change: () => unknown) => {
    change();
    cluster.settle();
  };
  return {
    edit: (a) => settled(() => app.config.edit({ a })),
    undo: () => settled(() => app.rolloutUndo()),
    look: () => Promise.resolve({ ...app.outcome, rollouts: app.rollouts, podUids: app.podUids }),
  };
}

async function onControlPlane(kind: string, pods: number): Promise<Subject> {
  const app = await swell.app(kind).deploy({ pods, annotations: PINNED });
  const quiet = async () => {
    await app.running(pods);
    await until('its rollout to end', async () => /^(Current|RolledBack)$/.test((await swell.status(app)).phase));
    await swell.caughtUp();
  };
  await quiet();
  return {
    edit: (a) => app.rollsOn(() => app.configMap.edit({ a })).then(quiet),
    undo: () => app.rollsOn(() => succeed(swell.kubectl(['rollout', 'undo', app.label]))).then(quiet),
    look: async () => ({
      phase: (await swell.status(app)).phase,
      runsOn: await Promise.all((await app.running(pods)).map(async (pod) => (await app.dataOf(pod)).a)),
      rollouts: await app.rollouts(),
      podUids: await app.podUids(pods),
    }),
  };
}

async function outcomesOf({ edit, undo, look }: Subject) {
  const steps = {
    'a good edit': () => edit('2'),
    'an edit that crashes': () => edit('fatal'),
    'its fix': () => edit('3'),
    'an undo': undo,
  };
  const outcomes = {};
  let before = (await look()).podUids;
  for (const [name, step] of Object.entries(steps)) {
    await step();
    const { podUids, ...outcome } = await look();
    outcomes[name] = { ...outcome, survivors: podUids.filter((uid) => before.includes(uid)).length };
    before = podUids;
  }
  return outcomes;
}

for (const kind of workloadKinds) {
  t.test(`${kind}: an edit, a rollback, a fix and an undo end as they do on the simulator`, async (t) => {
    // The control plane has one node.
    const pods = kind === 'DaemonSet' ? 1 : 2;
    const real = await outcomesOf(await onControlPlane(kind, pods));
    t.same(await outcomesOf(onSimulator(kind, pods)), real);
    t.match(real, { 'an edit that crashes': { phase: 'RolledBack', runsOn: ['2'], rollouts: 3 } });
  });
}
