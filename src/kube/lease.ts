import type { Logger } from 'pino';
import type { KubeObject } from '../core/workload/objects.ts';
import { pause } from '../lib/pause.ts';
import { messageOf } from '../lib/text.ts';
import { hasStatus } from './api-error.ts';
import type { Call, Client } from './client.ts';
import { leaseOwnersIn, type LeaseOwner } from './lease-owners.ts';
import { resources } from './resources.ts';

export interface LeaseObject extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface LeaseSettings {
  namespace: string;
  name: string;
  identity: string;
  labels: Record<string, string>;
  owners: readonly LeaseOwner[];
}

const DURATION_SECONDS = 15;
const RENEW_DEADLINE = 10_000;
const RENEW_EVERY = 2000;
const POLL_EVERY = 1000;
const REQUEST_TIMEOUT = 3000;

/** The API server wants exactly six fractional digits. */
function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

/** Leader election. All timing is on this process's monotonic clock, so clocks that disagree do no harm. */
export class Lease {
  private readonly client: Client;
  private readonly settings: LeaseSettings;
  private readonly log: Logger;
  private readonly call: Call;
  private seen?: { lease: LeaseObject; at: number };
  private renewedAt = -Infinity;

  constructor(client: Client, settings: LeaseSettings, log: Logger) {
    this.client = client;
    this.settings = settings;
    this.log = log;
    this.call = {
      resource: resources.Lease,
      namespace: settings.namespace,
      name: settings.name,
      timeout: REQUEST_TIMEOUT,
    };
  }

  /** Read from the clock each time, so that a process that was frozen knows at once that it no longer leads. */
  isHeld(): boolean {
    return performance.now() - this.renewedAt < RENEW_DEADLINE;
  }

  async run(signal: AbortSignal, onChange: (leading: boolean) => void): Promise<void> {
    let leading = false;
    const report = (): void => {
      if (leading !== this.isHeld() && !signal.aborted) onChange((leading = !leading));
    };
    const ticker = setInterval(report, POLL_EVERY);
    while (!signal.aborted) {
      report();
      await this.acquireOrRenew().catch((error: unknown) => {
        if (!hasStatus(error, 409)) this.log.warn(messageOf(error));
      });
      report();
      await pause(this.isHeld() ? RENEW_EVERY : POLL_EVERY, signal);
    }
    clearInterval(ticker);
  }

  async release(): Promise<void> {
    this.renewedAt = -Infinity;
    if (this.seen?.lease.spec?.holderIdentity !== this.settings.identity) return;
    const lease = await this.client.get<LeaseObject>(this.call);
    if (lease?.spec?.holderIdentity !== this.settings.identity) return;
    await this.client.request('update', {
      ...this.call,
      body: { ...lease, spec: { ...lease.spec, holderIdentity: '' } },
    });
  }

  private async acquireOrRenew(): Promise<void> {
    const { identity, namespace, name, labels, owners } = this.settings;
    // A late answer is worthless, and waiting out a Retry-After could cost the Lease.
    const call = { ...this.call, signal: AbortSignal.timeout(REQUEST_TIMEOUT) };
    const lease = await this.client.get<LeaseObject>(call);
    if (lease && lease.metadata?.resourceVersion !== this.seen?.lease.metadata?.resourceVersion) {
      this.seen = { lease, at: performance.now() };
    }
    // A deleted Lease counts until it would have expired, since its holder may not have noticed yet.
    const last = this.seen?.lease.spec;
    const ours = last?.holderIdentity === identity;
    const expiresAt = (this.seen?.at ?? 0) + (last?.leaseDurationSeconds ?? DURATION_SECONDS) * 1000;
    if (!ours && last?.holderIdentity && performance.now() < expiresAt) {
      this.renewedAt = -Infinity;
      return;
    }

    // Read anew for each term: the Lease would be deleted at once if it named a Role that has since been replaced.
    const found =
      ours && lease ? undefined : await leaseOwnersIn(this.client, owners, { namespace, signal: call.signal });
    const ownerReferences = found ?? lease?.metadata?.ownerReferences;
    const began = performance.now();
    const body: LeaseObject = {
      apiVersion: resources.Lease.apiVersion,
      kind: 'Lease',
      metadata: { name, ...lease?.metadata, labels: { ...lease?.metadata?.labels, ...labels }, ownerReferences },
      spec: {
        holderIdentity: identity,
        leaseDurationSeconds: DURATION_SECONDS,
        acquireTime: ours ? last.acquireTime : microTime(),
        renewTime: microTime(),
        leaseTransitions: (last?.leaseTransitions ?? 0) + (last && !ours ? 1 : 0),
      },
    };
    const written = await (lease
      ? this.client.request<LeaseObject>('update', { ...call, body })
      : this.client.request<LeaseObject>('create', { ...call, name: undefined, body }));
    this.seen = { lease: written, at: began };
    this.renewedAt = began;
  }
}
