import type { V1OwnerReference } from '@kubernetes/client-node';
import type { KubeObject } from '../core/workload/objects.ts';
import { tolerate } from './api-error.ts';
import type { Client } from './client.ts';
import { resources } from './resources.ts';

/**
 * A Role that a Lease in its namespace is deleted with. An uninstall takes swell's rights away before its pods have
 * stopped, so they cannot clear up after themselves.
 */
export interface LeaseOwner {
  namespace: string;
  name: string;
}

/** The owner references for a Lease in this namespace. Nothing if it has no owner, or that cannot be read. */
export async function leaseOwnersIn(
  client: Client,
  owners: readonly LeaseOwner[],
  { namespace, signal }: { namespace: string; signal: AbortSignal },
): Promise<V1OwnerReference[] | undefined> {
  const name = owners.find((owner) => owner.namespace === namespace)?.name;
  if (name === undefined) return undefined;
  const role = await client.get<KubeObject>({ resource: resources.Role, namespace, name, signal }).catch(tolerate(403));
  const uid = role?.metadata?.uid;
  return uid === undefined ? undefined : [{ apiVersion: resources.Role.apiVersion, kind: 'Role', name, uid }];
}
