import { tolerate } from './api-error.ts';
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
  const found = await client
    .request<{ versions?: { groupVersion: string }[] }>('get', {
      resource: { apiVersion: group, plural: '' },
      signal,
    })
    .catch(tolerate(404));
  return found?.versions?.map(({ groupVersion }) => groupVersion) ?? [];
}

export async function resourcesOf(client: Client, apiVersion: string, signal?: AbortSignal): Promise<ServedResource[]> {
  const served = await client.request<{ resources?: ServedResource[] }>('get', {
    resource: { apiVersion, plural: '' },
    signal,
  });
  return served.resources ?? [];
}
