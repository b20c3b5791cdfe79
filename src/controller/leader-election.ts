import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { LEASE_LABELS } from '../core/workload/names.ts';
import { Lease, type LeaseSettings } from '../kube/lease.ts';
import { messageOf } from '../lib/text.ts';
import { LeaderSession, type SessionParts, type SessionSettings } from './leader-session.ts';

/** Starts a session when this replica comes to lead, and ends it when it no longer does. */
export class LeaderElection {
  session?: LeaderSession;
  private readonly parts: Omit<SessionParts, 'isLeader'>;
  private readonly settings: SessionSettings;
  private readonly lease?: Lease;
  private readonly campaign = new AbortController();
  private campaigning?: Promise<void>;

  /** Without a Lease, this replica always leads. */
  constructor(
    parts: Omit<SessionParts, 'isLeader'>,
    settings: SessionSettings,
    lease?: Pick<LeaseSettings, 'namespace' | 'name' | 'owners'>,
  ) {
    this.parts = parts;
    this.settings = settings;
    const identity = `${hostname()}_${randomUUID()}`;
    this.lease = lease && new Lease(parts.client, { ...lease, identity, labels: LEASE_LABELS }, parts.log);
  }

  start(): void {
    if (this.campaign.signal.aborted) return;
    if (this.lease) this.campaigning = this.lease.run(this.campaign.signal, this.setLeading);
    else this.setLeading(true);
  }

  async stop(): Promise<void> {
    this.campaign.abort();
    await Promise.all([this.session?.end(true), this.campaigning]);
    this.session = undefined;
    await this.lease
      ?.release()
      .catch((error: unknown) => this.parts.log.warn(`the Lease is left to expire: ${messageOf(error)}`));
  }

  private readonly setLeading = (leading: boolean): void => {
    if (this.lease) this.parts.log.info(leading ? 'leading' : 'no longer leading: the Lease could not be renewed');
    void this.session?.end(false);
    this.session = leading
      ? new LeaderSession({ ...this.parts, isLeader: () => this.lease?.isHeld() ?? true }, this.settings)
      : undefined;
    void this.session?.start();
  };
}
