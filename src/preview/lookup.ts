import { UsageError } from '../cli/shared/flags/flag.ts';
import { parseTarget } from '../cli/shared/targets.ts';
import type { ChildObject, KubeObject } from '../core/workload/objects.ts';
import type { Client } from '../kube/client.ts';
import { PreviewLabel, type PreviewName } from './identity.ts';
import { getKind, listKind } from './objects.ts';
import { originDigest, readRecord, type Origin, type PreviewRecord } from './record.ts';

export const DEFAULT_NAME = 'default';

export function deploymentNamed(operands: readonly string[]): string {
  const { kind, childKind, name } = parseTarget(operands);
  if (kind === 'Deployment' && name !== undefined) return name;
  const other = kind === 'Deployment' ? undefined : (kind ?? childKind);
  throw new UsageError(`expected a Deployment, such as deploy/web${other ? `. A ${other} cannot be cloned` : ''}`);
}

export async function listRecords(
  client: Client,
  namespace: string | undefined,
): Promise<{ record: PreviewRecord; created?: string }[]> {
  const objects = await listKind<ChildObject>(client, 'ConfigMap', namespace, PreviewLabel.record);
  return objects.flatMap((object) => {
    const record = readRecord(object);
    return record ? { record, created: object.metadata?.creationTimestamp } : [];
  });
}

type Sought = Omit<PreviewName, 'name'> & { name?: string };

/** The preview with this name, or without a name the Deployment's only one. */
export async function findRecord(
  client: Client,
  { namespace, deployment, name }: Sought,
): Promise<PreviewRecord | undefined> {
  const records = (await listRecords(client, namespace))
    .map(({ record }) => record)
    .filter((record) => record.deployment === deployment && record.name === (name ?? record.name));
  if (records.length <= 1) return records[0];
  const names = records.map((record) => record.name).join(', ');
  throw new UsageError(`deployment/${deployment} has several previews (${names}). Say which with --name`);
}

export function noSuchPreview({ namespace, deployment, name }: Sought): Error {
  return new Error(`deployment/${deployment} has no preview${name ? ` ${name}` : ''} in the namespace ${namespace}`);
}

export function describePreview({ deployment, name }: PreviewName): string {
  return `the preview ${name} of deployment/${deployment}`;
}

/** The command to run next, with all that it needs to find the preview again. */
export function commandFor(subcommand: string, { namespace, deployment, name }: PreviewName, context?: string): string {
  return `swell preview ${subcommand} deploy/${deployment} --name ${name} -n ${namespace}${context ? ` --context ${context}` : ''}`;
}

export async function readOrigin(client: Client, origin: Origin): Promise<{ live?: KubeObject; hasChanged: boolean }> {
  const { kind, namespace, name, digest } = origin;
  const live = await getKind<KubeObject>(client, kind, namespace, name);
  return { live, hasChanged: originDigest(kind, live) !== digest };
}
