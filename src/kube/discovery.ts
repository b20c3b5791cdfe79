import type { Client } from './client.ts';

export interface ServedResource {
  name: string;
  kind: string;
  namespaced: boolean;
  verbs: string[];
  shortNames?: string[];
}

/** Each `GROUP/VERSION` that the cluster serves of a group, the preferred one first. */
export async function groupVersions(client: Client, group: string, signal?: AbortSignal): Promise<string[]> {
  const found = await client.get<{ versions?: { groupVersion: string }[] }>({
    resource: { apiVersion: group, plural: '' },
    signal,
  });
  return found?.versions?.map(({ groupVersion }) => groupVersion) ?? [];
}

export async function resourcesOf(client: Client, apiVersion: string, signal?: AbortSignal): Promise<ServedResource[]> {
  const served = await client.get<{ resources?: ServedResource[] }>({ resource: { apiVersion, plural: '' }, signal });
  return served?.resources ?? [];
}
