// The states of pinned and staged workloads. Each next change works only if the upgrade has kept what the release knew.
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { RESTART } from '../../scripts/control-plane/pod-status.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import type { Installation } from '../fixtures/installation.ts';
import { PINNED } from '../fixtures/manifests.ts';
import { breakRollout, run, type State } from './states.ts';

/** A captured bake grows older with every run, and must not end for that. */
const ENDLESS_BAKE = { 'swell/bake': '500000h' };

const canaryOf = (app: App, swell: Installation) => swell.app('Deployment', `${app.name}-canary`);
const undo = (app: App, swell: Installation) => succeed(swell.kubectl(['rollout', 'undo', app.label]));

/** Only a template that its controller reports as available becomes the last good one. */
function untilAvailable(app: App) {
  return app.until('an available pod', ({ status }) => status.availableReplicas ?? status.numberAvailable);
}

async function runPinned(app: App, annotations?: Json) {
  await run(app, app.readingBoth({ annotations: { ...PINNED, ...annotations } }));
  await untilAvailable(app);
}

async function runBehindCanary(app: App, swell: Installation, annotations?: Json) {
  const canary = canaryOf(app, swell);
  await runPinned(app, { 'swell/stage': '2' });
  await run(canary, app.readingBoth({ annotations: { ...PINNED, 'swell/stage': '1', ...annotations } }));
  await untilAvailable(canary);
  return canary;
}

async function deliver(app: App, swell: Installation, a: string) {
  await app.rollsOn(() => app.configMap.edit({ a }));
  await app.running();
  await until(`${app.label} to be Current`, async () => (await swell.status(app)).phase === 'Current', 90, 1000);
}

async function deliverAndUndo(app: App, swell: Installation) {
  await runPinned(app);
  await deliver(app, swell, '2');
  await undo(app, swell);
  await app.event('RolledBack');
  await app.running();
}

async function halt(app: App, swell: Installation) {
  const canary = await runBehindCanary(app, swell);
  await app.configMap.edit({ a: 'fatal' });
  await Promise.all([canary.event('RolledBack'), app.event('RolloutHalted')]);
  await canary.running();
  return canary;
}

async function crashPodsOn(app: App, a: string) {
  for (const pod of await app.pods())
    if ((await app.dataOf(pod)).a === a)
      await app.api.call('PATCH', pathTo('Pod', app.namespace, pod.metadata.name), {
        metadata: { annotations: { [RESTART]: '5' } },
      });
}

/** Another change goes out, and does not take the withheld content with it. */
const keepsOldPin = {
  nextChange: (app: App) => app.secret.edit({ a: 'renewed' }),
  reason: 'ConfigChanged',
  endsOn: '1',
};
const halted = { ...keepsOldPin, phase: 'Pending', warnings: ['RolloutHalted'] };

export const pinnedStates: Record<string, State> = {
  pinned: {
    arrange: (app) => runPinned(app),
    phase: 'Current',
    nextChange: (app) => app.configMap.edit({ a: 'fatal' }),
    rollouts: 2,
    reason: 'RolledBack',
    endsOn: '1',
  },

  'pinned-history': {
    arrange: async (app, swell) => {
      await runPinned(app);
      for (const a of ['2', '3']) await deliver(app, swell, a);
    },
    phase: 'Current',
    nextChange: undo,
    reason: 'RolledBack',
    endsOn: '2',
  },

  'pinned-held': {
    arrange: async (app) => {
      await app.create({ pods: 1, annotations: PINNED });
      await app.event('SchedulingDisabled');
    },
    phase: 'Held',
    nextChange: (app) => app.configMap.create(),
    reason: 'SchedulingEnabled',
    endsOn: '1',
  },

  'mid-bake': {
    arrange: async (app, swell) => {
      await runPinned(app);
      await deliver(app, swell, 'good');
      await app.annotate(ENDLESS_BAKE);
      await app.rollsOn(() => app.configMap.edit({ a: 'untried' }));
      await app.running();
      await untilAvailable(app);
    },
    phase: 'Rolling',
    nextChange: (app) => crashPodsOn(app, 'untried'),
    reason: 'RolledBack',
    endsOn: 'good',
  },

  failing: {
    arrange: async (app) => {
      await runPinned(app);
      await breakRollout(app);
    },
    phase: 'Rolling',
    nextChange: (app) => crashPodsOn(app, 'broken'),
    reason: 'RolledBack',
    endsOn: '1',
  },

  failed: {
    arrange: async (app) => {
      await runPinned(app, { 'swell/rollback': 'false' });
      await app.configMap.edit({ a: 'fatal' });
      await app.event('RolloutFailed');
    },
    phase: 'Failed',
    nextChange: (app) => app.annotate({ 'swell/rollback': null }),
    reason: 'RolledBack',
    endsOn: '1',
  },

  'rolled-back': {
    ...keepsOldPin,
    arrange: async (app) => {
      await runPinned(app);
      await app.configMap.edit({ a: 'fatal' });
      await app.event('RolledBack');
      await app.running();
    },
    phase: 'RolledBack',
  },

  undone: { ...keepsOldPin, arrange: deliverAndUndo, phase: 'RolledBack' },

  approved: {
    arrange: deliverAndUndo,
    phase: 'RolledBack',
    afterStop: (app, swell) => succeed(swell.run('approve', app.label)),
    reason: 'ConfigChanged',
    endsOn: '2',
  },

  halted: { ...halted, arrange: halt },

  // With its canary gone, only what the release wrote on this workload says that it is halted.
  'halted-alone': {
    ...halted,
    kinds: ['Deployment'],
    arrange: async (app, swell) => {
      const canary = await halt(app, swell);
      await swell.api.call('DELETE', canary.path);
      await until('the canary to go', async () => (await canary.pods()).length === 0);
    },
  },

  'behind-a-bake': {
    kinds: ['Deployment'],
    arrange: async (app, swell) => {
      const canary = await runBehindCanary(app, swell, ENDLESS_BAKE);
      await canary.rollsOn(() => app.configMap.edit({ a: '2' }));
      await canary.running();
    },
    phase: 'Pending',
    nextChange: (app, swell) => canaryOf(app, swell).annotate({ 'swell/bake': '0s' }),
    reason: 'ConfigChanged',
    endsOn: '2',
  },
};
