// What a release stores: has it fill a namespace, and reads that namespace out.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../../scripts/control-plane/api.ts';
import type { Plane } from '../../scripts/control-plane/control-plane.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, PINNING, type Build, type Installation, type Owner } from '../fixtures/installation.ts';
import { recordOf, workloadKinds } from '../fixtures/manifests.ts';
import { waveChildren } from '../migration/wave-cases.ts';
import { pinnedStates } from './pinned-states.ts';
import { unpinnedStates } from './states.ts';

export const states = { ...unpinnedStates, ...pinnedStates };

export interface Stored {
  /** Fingerprints cover the namespace, so the objects have to go back into one of the same name. */
  namespace: string;
  hashKeys: string[];
  children: Json[];
  /** With what the release's own commands said. One with no state is another's canary. */
  workloads: { state?: string; status?: Json; history?: Json[]; object: Json }[];
  /** The workloads' pods and revisions. The first release's capture has none, and its objects have no UID or status. */
  dependents?: Json[];
}

export interface Variant {
  hashKeys: string[];
  /** Put first once the workloads are there. A change that is due then stays on record under the old key. */
  newKey?: string;
  stateNames: string[];
  kinds: string[];
}

const KEY = 'a hash key for the tests';
export const variants: Record<string, Variant> = {
  'no-key': { hashKeys: [], stateNames: Object.keys(unpinnedStates), kinds: workloadKinds },
  pinned: { hashKeys: [], stateNames: Object.keys(pinnedStates), kinds: workloadKinds },
  // A key changes the fingerprints, and those are the same for every kind.
  'hash-key': { hashKeys: [KEY], stateNames: Object.keys(states), kinds: ['Deployment'] },
  'rotated-key': {
    hashKeys: [KEY],
    newKey: 'the next hash key for the tests',
    stateNames: ['current', 'paused', 'rolled-back', 'halted'],
    kinds: ['Deployment'],
  },
};

// A captured rollout grows older with every run, and must not fail for that.
const DEADLINE = '1000000h';

/** Secrets are salted, as they are by default. */
export function valuesOf({ stateNames }: Variant) {
  const pins = stateNames.some((name) => name in pinnedStates);
  return { reloader: { enabled: true }, rolloutDeadline: DEADLINE, bake: '0s', ...(pins && PINNING) };
}

export function keyFlags(swell: Installation, hashKeys: string[]) {
  const file = join(swell.folder, 'hash-keys');
  writeFileSync(file, hashKeys.join('\n'));
  return hashKeys.length > 0 ? [`--hash-key-file=${file}`] : [];
}

/** What `swell status` says of each workload, by name. It leaves out the prose, which a later build may improve. */
export async function statusesOf(swell: Installation, hashKeys: string[]): Promise<Record<string, Json>> {
  const flags = ['--reloader', `--rollout-deadline=${DEADLINE}`, ...keyFlags(swell, hashKeys)];
  const { items } = JSON.parse(await succeed(swell.run('status', '-o', 'json', ...flags)));
  return Object.fromEntries(
    items.map(({ name, phase, waitingFor, children }) => {
      const rejected = children.flatMap((child) => child.rejected?.keys.map((key) => `${child.name}/${key}`) ?? []);
      return [name, { phase, waitingFor, rejected }];
    }),
  );
}

export async function historyOf(swell: Installation, app: App): Promise<Json[]> {
  return JSON.parse(await succeed(swell.run('history', app.label, '-o', 'json'))).items;
}

async function listKinds({ api }: Installation, kinds: string[], namespaces: string[]): Promise<Json[]> {
  const objects: Json[] = [];
  for (const namespace of namespaces)
    for (const kind of kinds)
      for (const { metadata, ...rest } of await api.list(kind, namespace))
        objects.push({ kind, metadata: { ...metadata, resourceVersion: undefined }, ...rest });
  return objects;
}

/** Its owner adopts it again once both are back. swell does not look at who owns its fields, and those are long. */
function orphaned(object: Json): Json {
  return { ...object, metadata: { ...object.metadata, ownerReferences: undefined, managedFields: undefined } };
}

export async function captureStored(
  owner: Owner,
  plane: Plane,
  build: Build,
  namespace: string,
  variant: Variant,
): Promise<Stored> {
  // The usual deadline, so that the release notes a rollout's progress as it does in production.
  const values = { ...valuesOf(variant), rolloutDeadline: '10m' };
  const swell = await install(owner, plane, { build, namespace, values, start: false });
  const cases = variant.stateNames.flatMap((name) =>
    variant.kinds
      .filter((kind) => states[name]!.kinds?.includes(kind) ?? true)
      .map((kind) => ({ name, state: states[name]!, app: swell.app(kind, `${name}-${kind.toLowerCase()}`) })),
  );
  for (const child of waveChildren(namespace, swell.otherNamespace)) await swell.api.create(child);
  for (const { state, app } of cases) await state.beforeStart?.(app, swell);
  await swell.start(keyFlags(swell, variant.hashKeys));
  await swell.registerWebhook();
  await Promise.all(cases.map(({ state, app }) => state.arrange(app, swell)));

  const hashKeys = [...(variant.newKey ? [variant.newKey] : []), ...variant.hashKeys];
  if (variant.newKey) {
    const oldKey = recordOf(await cases[0]!.app.get()).key;
    await swell.restart(keyFlags(swell, hashKeys));
    for (const { app } of cases) await app.until('the new key', (object) => recordOf(object).key !== oldKey);
  }
  await swell.caughtUp();
  const statuses = await until('every workload to be in the phase of its state', async () => {
    const all = await statusesOf(swell, hashKeys);
    return cases.every(({ state, app }) => all[app.name].phase === state.phase) && all;
  });
  await swell.swell.stop();
  for (const { state, app } of cases) await state.afterStop?.(app, swell);

  const workloads: Stored['workloads'] = [];
  for (const object of await listKinds(swell, workloadKinds, [namespace])) {
    const { name, app } = cases.find((one) => one.app.name === object.metadata.name) ?? {};
    const history = app && (name ?? '') in pinnedStates ? await historyOf(swell, app) : undefined;
    workloads.push({ state: name, status: app && statuses[app.name], history, object });
  }
  const isKept = ({ metadata }: Json) => !metadata.name.startsWith('sentinel');
  const dependents = await listKinds(swell, ['Pod', 'ControllerRevision', 'ReplicaSet'], [namespace]);
  return {
    namespace,
    hashKeys,
    children: (await listKinds(swell, ['ConfigMap', 'Secret'], [namespace, swell.otherNamespace])).filter(isKept),
    workloads,
    dependents: dependents.filter(isKept).map(orphaned),
  };
}
