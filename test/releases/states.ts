// The states in which a release can leave a workload. A capture names them, so a state may be added but not renamed.
import { until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import type { Installation } from '../fixtures/installation.ts';
import {
  envFrom,
  fromConfigMap,
  fromSecret,
  isReady,
  recordOf,
  secretKey,
  STAMP,
  type Shape,
} from '../fixtures/manifests.ts';
import { waveShapes } from '../migration/wave-cases.ts';
import waveHashes from '../migration/wave-hashes.json' with { type: 'json' };

type Step = (app: App, swell: Installation) => Promise<unknown>;

export interface State {
  /** Runs before the release starts. */
  beforeStart?: Step;
  /** Has the release bring the workload into this state. */
  arrange: Step;
  /** Runs once the release has stopped. What it asks for is still due, so the upgrade has to do it unprompted. */
  afterStop?: Step;
  /** Unset for all three. */
  kinds?: string[];
  /** What `swell status` says of it. A capture waits for this, so that it holds the state that it is named for. */
  phase: string;
  /** The reasons of the Warning Events that belong to the state. */
  warnings?: string[];
  /** A change that must restart nothing after the upgrade. */
  harmlessChange?: Step;
  /** A change that must restart it after the upgrade. */
  nextChange?: Step;
  /** How often that changes the pod template, if not once. */
  rollouts?: number;
  /** The Event that this change must bring. */
  reason: string;
  /** The value of the ConfigMap's key `a` that its pod has to end up with. */
  endsOn?: string;
}

/** A captured rollout grows older with every run, and must not fail for that. */
const NO_DEADLINE = { progressDeadlineSeconds: 2_000_000_000 };

const RELOADER: Shape = { optIn: false, annotations: { 'reloader.stakater.com/auto': 'true' } };

const editConfigMap: Step = (app) => app.configMap.edit({ a: 'next' });
const rollsOnEdit = { phase: 'Current', nextChange: editConfigMap, reason: 'ConfigChanged' };
const rollsOnResume = {
  phase: 'Pending',
  nextChange: (app: App) => app.annotate({ 'swell/paused': null }),
  reason: 'ConfigChanged',
};

export async function run(app: App, shape?: Shape) {
  await app.deploy({ pods: 1, spec: app.kind === 'Deployment' ? NO_DEADLINE : {}, ...shape });
  await app.running();
}

/** Leaves a rollout in the middle, with a pod that runs and never gets ready. */
export async function breakRollout(app: App) {
  await app.rollsOn(() => app.configMap.edit({ a: 'broken' }));
  await until('an unready pod', async () =>
    (await app.pods()).some((pod) => pod.status.phase === 'Running' && !isReady(pod)),
  );
}

async function pauseAndEdit(app: App, shape?: Shape) {
  await run(app, shape);
  await app.annotate({ 'swell/paused': 'true' });
  await app.configMap.edit({ a: '2' });
  await app.event('RolloutPending');
}

const ignoredChild = (app: App, swell: Installation) => swell.child('ConfigMap', app.namespace, `${app.name}-ignored`);

export const unpinnedStates: Record<string, State> = {
  current: {
    ...rollsOnEdit,
    arrange: async (app, swell) => {
      const shared = swell.child('Secret', swell.otherNamespace, app.name);
      await shared.create({ token: '1' }, { 'swell/share-with': '*' });
      await run(app, {
        annotations: { 'wave.pusher.com/extra-secrets': `${shared.namespace}/${shared.name}` },
        container: {
          envFrom: [fromConfigMap(app.configMap.name), fromSecret('absent', true)],
          env: [secretKey(app.secret.name, 'a')],
        },
      });
    },
    harmlessChange: (app) => app.secret.edit({ b: 'unread' }),
    nextChange: (app) => app.secret.edit({ a: 'next' }),
  },

  rolled: {
    ...rollsOnEdit,
    arrange: async (app) => {
      await run(app);
      await app.configMap.edit({ a: '2' });
      await app.event('RolloutComplete');
    },
  },

  held: {
    arrange: async (app) => {
      await app.create({ pods: 1 });
      await app.event('SchedulingDisabled');
    },
    phase: 'Held',
    nextChange: async (app) => {
      await app.configMap.create();
      await app.running();
    },
    reason: 'SchedulingEnabled',
  },

  paused: { ...rollsOnResume, arrange: (app) => pauseAndEdit(app) },

  'mid-rollout': {
    arrange: async (app) => {
      await run(app);
      await breakRollout(app);
    },
    phase: 'Rolling',
    // Only the release's note of the rollout tells swell that this is a revert.
    nextChange: (app) => app.configMap.edit({ a: '1' }),
    reason: 'ConfigReverted',
  },

  exclusions: {
    ...rollsOnEdit,
    arrange: async (app, swell) => {
      const ignored = ignoredChild(app, swell);
      await ignored.create({ a: '1' }, { 'swell/ignore': 'true' });
      await run(app, {
        ...envFrom(fromConfigMap(app.configMap.name), fromSecret(app.secret.name), fromConfigMap(ignored.name)),
        annotations: { 'swell/exclude': `${app.configMap.label}/b, ${app.secret.label}` },
      });
    },
    harmlessChange: (app, swell) =>
      Promise.all([app.configMap, app.secret, ignoredChild(app, swell)].map((child) => child.edit({ b: 'excluded' }))),
  },

  subpath: {
    ...rollsOnEdit,
    arrange: (app) =>
      run(app, {
        container: { volumeMounts: [{ name: 'config', mountPath: '/etc/a', subPath: 'a' }] },
        pod: { volumes: [{ name: 'config', configMap: { name: app.configMap.name } }] },
      }),
  },

  reloader: { ...rollsOnEdit, arrange: (app) => run(app, RELOADER) },

  // With no record, a Reloader-style workload is taken over as it is. Only a change that is due shows that it was read.
  'reloader-paused': { ...rollsOnResume, arrange: (app) => pauseAndEdit(app, RELOADER) },

  wave: {
    ...rollsOnEdit,
    beforeStart: (app, swell) =>
      app.create({
        container: {},
        ...waveShapes(swell.otherNamespace).volumes,
        templateAnnotations: { [STAMP]: waveHashes.volumes },
        pods: 1,
      }),
    arrange: (app) => app.until('a record', recordOf),
    nextChange: (app, swell) => swell.child('ConfigMap', app.namespace, 'app').edit({ mode: 'next' }),
  },
};
