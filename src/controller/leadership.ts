import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { LEASE_LABELS } from '../core/names.ts';
import { messageOf } from '../core/text.ts';
import { Lease } from '../kube/lease.ts';
import { Term, type TermParts, type TermSettings } from './term.ts';

/** Starts a term when this replica comes to lead, and ends it when it no longer does. */
export class Leadership {
  term?: Term;
  private readonly parts: Omit<TermParts, 'isLeader'>;
  private readonly settings: TermSettings;
  private readonly lease?: Lease;
  private readonly campaign = new AbortController();
  private campaigning?: Promise<void>;

  /** Without a Lease, this replica always leads. */
  constructor(parts: Omit<TermParts, 'isLeader'>, settings: TermSettings, lease?: { namespace: string; name: string }) {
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
    await Promise.all([this.term?.end(true), this.campaigning]);
    this.term = undefined;
    await this.lease?.release().catch((error: unknown) => {
      this.parts.log.warn(`the Lease is left to expire: ${messageOf(error)}`);
    });
  }

  private readonly setLeading = (leading: boolean): void => {
    if (this.lease) this.parts.log.info(leading ? 'leading' : 'no longer leading: the Lease could not be renewed');
    void this.term?.end(false);
    this.term = leading
      ? new Term({ ...this.parts, isLeader: () => this.lease?.isHeld() ?? true }, this.settings)
      : undefined;
    void this.term?.start();
  };
}
