// What a release stores: has it fill a namespace, and puts that namespace back for a later build.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathTo, type Json } from '../../scripts/control-plane/api.ts';
import type { Plane } from '../../scripts/control-plane/control-plane.ts';
import { succeed, until } from '../../scripts/control-plane/processes.ts';
import { install, type Build, type Installation, type Owner } from '../fixtures/installation.ts';
import { recordOf, workloadKinds } from '../fixtures/manifests.ts';
import { waveChildren } from '../migration/wave-cases.ts';
import { states } from './states.ts';

export interface Stored {
  /** Fingerprints cover the namespace, so the objects have to go back into one of the same name. */
  namespace: string;
  hashKeys: string[];
  children: Json[];
  workloads: { state: string; object: Json }[];
}

interface Variant {
  hashKeys: string[];
  /** Put first once the workloads are there. A change that is due then stays on record under the old key. */
  newKey?: string;
  stateNames: string[];
}

const KEY = 'a hash key for the tests';
export const variants: Record<string, Variant> = {
  'no-key': { hashKeys: [], stateNames: Object.keys(states) },
  'hash-key': { hashKeys: [KEY], stateNames: Object.keys(states) },
  'rotated-key': { hashKeys: [KEY], newKey: 'the next hash key for the tests', stateNames: ['current', 'paused'] },
};

// A captured rollout grows older with every run, and must not fail for that.
const DEADLINE = '1000000h';
const VALUES = { reloader: { enabled: true }, rolloutDeadline: DEADLINE };

export function keyFlags(swell: Installation, hashKeys: string[]) {
  const file = join(swell.folder, 'hash-keys');
  writeFileSync(file, hashKeys.join('\n'));
  return hashKeys.length > 0 ? [`--hash-key-file=${file}`] : [];
}

/** Each workload's phase by `swell status`, by name. */
export async function phasesOf(swell: Installation, hashKeys: string[]): Promise<Record<string, string>> {
  const flags = ['--reloader', `--rollout-deadline=${DEADLINE}`, ...keyFlags(swell, hashKeys)];
  const { items } = JSON.parse(await succeed(swell.command(['status', '-n', swell.namespace, '-o', 'json', ...flags])));
  return Object.fromEntries(items.map(({ name, phase }) => [name, phase]));
}

/** Leaves out what an API server assigns anew. Field owners stay, since swell acts on them. */
function portable(kind: string, object: Json): Json {
  const { name, namespace, labels, annotations } = object.metadata;
  const managedFields = object.metadata.managedFields?.filter(({ subresource }) => !subresource);
  return { kind, ...object, metadata: { name, namespace, labels, annotations, managedFields }, status: undefined };
}

export async function captureStored(
  owner: Owner,
  plane: Plane,
  build: Build,
  namespace: string,
  variant: Variant,
): Promise<Stored> {
  // The usual deadline, so that the release notes a rollout's progress as it does in production.
  const values = { ...VALUES, rolloutDeadline: '10m' };
  const swell = await install(owner, plane, { build, namespace, values, start: false });
  const cases = variant.stateNames.flatMap((name) =>
    workloadKinds.map((kind) => ({
      name,
      state: states[name]!,
      app: swell.app(kind, `${name}-${kind.toLowerCase()}`),
    })),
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
  await until('every workload to be in the phase of its state', async () => {
    const phases = await phasesOf(swell, hashKeys);
    return cases.every(({ state, app }) => phases[app.name] === state.phase);
  });
  await swell.swell.stop();

  const children: Json[] = [];
  for (const where of [namespace, swell.otherNamespace])
    for (const kind of ['ConfigMap', 'Secret'])
      children.push(...(await swell.api.list(kind, where)).map((child) => portable(kind, child)));
  const workloads = await Promise.all(
    cases.map(async ({ name, app }) => ({ state: name, object: portable(app.kind, await app.get()) })),
  );
  return { namespace, hashKeys, children, workloads };
}

/** Gives this build installed over what the release stored, and not started yet. */
export async function restore(owner: Owner, plane: Plane, { namespace, children, workloads }: Stored) {
  const swell = await install(owner, plane, { namespace, values: VALUES, start: false });
  const put = async (object: Json) => {
    const { name, namespace, managedFields } = object.metadata;
    await swell.api.create(object);
    // A create gives every field to its sender.
    await swell.api.call('PATCH', pathTo(object.kind, namespace, name), { metadata: { managedFields } });
  };
  await Promise.all(children.map(put));
  await Promise.all(workloads.map(({ object }) => put(object)));
  return swell;
}
