// swell has no right to read ResourceQuotas. It learns of a full one from the API server's refusal.

import type { KubeObject } from '../core/workload/objects.ts';
import { hasStatus, REFUSALS } from '../kube/api-error.ts';
import type { Call, Client } from '../kube/client.ts';
import { resources } from '../kube/resources.ts';
import { messageOf } from '../lib/text.ts';

/** The limit is a Quantity, so 1000 is written as 1k. */
const EXCEEDED = /exceeded quota: .*limited: (?:count\/)?configmaps=(\d+)(k?)/;

/** How many ConfigMaps the quota allows, if this is its refusal. */
export function exceededQuota(error: unknown): number | undefined {
  const [, number, thousands] = (hasStatus(error, 403) ? EXCEEDED.exec(messageOf(error)) : null) ?? [];
  return number === undefined ? undefined : Number(number) * (thousands ? 1000 : 1);
}

/**
 * How many ConfigMaps the namespace may have, if it has that many. It asks by a dry run of creating the named snapshot
 * again, without its content. Policies come before the quota, and they have let that name and those labels pass before.
 */
export async function fullQuota(
  client: Client,
  { name, ...scope }: Pick<Call, 'namespace' | 'signal' | 'permitted'> & { name: string },
): Promise<number | undefined> {
  const call = { ...scope, resource: resources.ConfigMap, metadataOnly: true };
  const { labels, annotations } = (await client.get<KubeObject>({ ...call, name }))?.metadata ?? {};
  if (!labels) return undefined;
  const body = { metadata: { name, labels, annotations }, immutable: true };
  return client.request('create', { ...call, query: { dryRun: 'All' }, body }).then(
    () => undefined,
    (error: unknown) => {
      if (!hasStatus(error, 409, ...REFUSALS)) throw error;
      return exceededQuota(error);
    },
  );
}
