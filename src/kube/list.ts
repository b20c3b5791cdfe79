import type { KubeObject } from '../core/workload/objects.ts';
import { tolerate } from './api-error.ts';
import type { Call, Client } from './client.ts';

export type Arrival = 'LISTED' | 'ADDED' | 'MODIFIED';

/** Where a list or a watch puts what it sees. */
export interface Sink<T> {
  put: (object: T, arrival: Arrival) => void;
  remove: (object: T) => void;
  /** A list has ended. Whatever it did not have was deleted while nobody watched. */
  prune: (exists: (namespace: string, name: string) => boolean) => void;
}

interface Page<T> {
  metadata?: { resourceVersion?: string; continue?: string };
  items?: T[] | null;
}

const PAGE_BYTES = 256 * 1024;
/** Large objects may follow small ones. A page of them is cut off here, and asked for again in smaller parts. */
const MAX_PAGE_BYTES = 4 * 1024 * 1024;
const FIRST_PAGE_ITEMS = 25;
const MAX_PAGE_ITEMS = 500;

/**
 * Hands over each object of a consistent list, and gives the list's version. Pages are sized by what the last one
 * weighed, so that memory, and the time for which parsing blocks the webhook, do not grow with the objects.
 */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the caller says what the server sends
export async function listEach<T extends KubeObject>(
  client: Client,
  call: Call,
  onItem: (item: T) => void,
): Promise<string> {
  let limit = FIRST_PAGE_ITEMS;
  let token: string | undefined;
  for (;;) {
    const query = { ...call.query, limit: String(limit), continue: token };
    const maxBytes = limit > 1 ? MAX_PAGE_BYTES : undefined;
    const page = await client
      .measuredRequest('list', { timeout: 60_000, ...call, query, maxBytes })
      .catch(limit > 1 ? tolerate(413) : undefined);
    if (!page) {
      limit = Math.ceil(limit / 16);
      continue;
    }
    const { body, size } = page;
    const { metadata, items } = body as Page<T>;
    for (const item of items ?? []) onItem(item);
    if (!metadata?.continue) return metadata?.resourceVersion ?? '';
    token = metadata.continue;
    limit = Math.max(
      size > MAX_PAGE_BYTES / 4 ? 2 : 5,
      Math.min(MAX_PAGE_ITEMS, limit * 2, Math.floor((limit * PAGE_BYTES) / size)),
    );
  }
}

export async function listInto<T extends KubeObject>(client: Client, call: Call, sink: Sink<T>): Promise<void> {
  await listEach<T>(client, call, (item) => sink.put(item, 'LISTED'));
}

export async function listAll<T extends KubeObject>(client: Client, call: Call): Promise<T[]> {
  const items: T[] = [];
  await listEach<T>(client, call, (item) => items.push(item));
  return items;
}
