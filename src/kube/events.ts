import { hash } from 'node:crypto';
import type { Logger } from 'pino';
import { FairLimit } from '../lib/fair-queue.ts';
import { pause } from '../lib/pause.ts';
import { messageOf } from '../lib/text.ts';
import { TokenBucket } from '../lib/token-bucket.ts';
import { hasStatus, tolerate } from './api-error.ts';
import type { Call, Client } from './client.ts';
import { resources } from './resources.ts';

export interface EventDraft {
  object: { apiVersion: string; kind: string; namespace: string; name: string; uid: string };
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** It describes a lasting state, so an Event that an earlier process made for it is left as it is. */
  lasting?: boolean;
}

const MAX_QUEUED = 10_000;
const MAX_REMEMBERED = 4096;
const BURST = 25;
const REFILL_SECONDS = 300;
const ATTEMPTS = 5;

function remember<T>(map: Map<string, T>, key: string, value: T): T {
  map.delete(key);
  if (map.size >= MAX_REMEMBERED) map.delete(map.keys().next().value ?? '');
  map.set(key, value);
  return value;
}

/** Writes Events in the background. It drops them rather than hold anything up. */
export class EventRecorder {
  private readonly client: Client;
  private readonly component: string;
  private readonly guard: Pick<Call, 'permitted' | 'signal'>;
  private readonly log: Logger;
  // One at a time in each namespace keeps them in order, and out of the way of a large fan-out.
  private readonly limit = new FairLimit({ shared: () => 1, most: 8, perGroup: 1 });
  private readonly buckets = new Map<string, TokenBucket>();
  private readonly counts = new Map<string, number>();

  constructor(client: Client, component: string, guard: Pick<Call, 'permitted' | 'signal'>, log: Logger) {
    this.client = client;
    this.component = component;
    this.guard = guard;
    this.log = log;
  }

  /** False if an earlier process had already said the same. It never rejects. */
  async record(draft: EventDraft): Promise<boolean> {
    // One bucket for each reason, so that routine Events cannot crowd a warning out.
    const source = `${draft.object.uid || draft.object.namespace}/${draft.reason}`;
    const bucket = remember(
      this.buckets,
      source,
      this.buckets.get(source) ?? new TokenBucket(1 / REFILL_SECONDS, BURST),
    );
    const { namespace } = draft.object;
    const { queue } = this.limit;
    if (queue.sizeOf(namespace) >= MAX_QUEUED || queue.size >= 2 * MAX_QUEUED || bucket.waitAt(performance.now()) > 0)
      return true;
    bucket.take(performance.now());
    const time = new Date().toISOString();

    for (let attempt = 1; !this.guard.signal?.aborted; attempt++) {
      try {
        return await this.limit.run(namespace, () => this.write(draft, time));
      } catch (error) {
        if (attempt === ATTEMPTS || hasStatus(error, 400, 403, 404, 422)) {
          this.log.warn(`dropping the Event ${draft.reason}: ${messageOf(error)}`);
          break;
        }
        await pause(500 * 2 ** attempt, this.guard.signal);
      }
    }
    return true;
  }

  /** Resolves when all that is queued has been tried. */
  flush(): Promise<void> {
    return this.limit.idle();
  }

  private async write({ object, type, reason, message, lasting }: EventDraft, time: string): Promise<boolean> {
    if (this.guard.signal?.aborted) return true;
    // Named after what it says, so that a repeat finds it, from any replica.
    const suffix = hash('sha256', [object.uid, reason, message].join('\n')).slice(0, 16);
    const name = `${object.name.slice(0, 200).replace(/[-.]+$/, '')}.${suffix}`;
    const call = { ...this.guard, resource: resources.Event, namespace: object.namespace, metadataOnly: true };
    const raiseTo = async (count: number): Promise<boolean> => {
      const body = { count, lastTimestamp: time };
      const patched = await this.client.request('patch', { ...call, name, body }).catch(tolerate(404));
      if (patched) remember(this.counts, name, count);
      return Boolean(patched);
    };

    const count = this.counts.get(name);
    if (count !== undefined && (await raiseTo(count + 1))) return true;
    const body = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name },
      involvedObject: object,
      source: { component: this.component },
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
    };
    const created = await this.client.request('create', { ...call, body }).catch(tolerate(409));
    remember(this.counts, name, 1);
    return Boolean(created) || (!lasting && (await raiseTo(2)));
  }
}
