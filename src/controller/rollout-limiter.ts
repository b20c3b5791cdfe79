import type { Peers } from '../core/decide/pace.ts';
import { TokenBucket } from '../lib/token-bucket.ts';

export interface Limits {
  updateRate: number;
  updateBurst: number;
  maxInFlight: number;
}

export interface LimiterHost {
  /** The workloads whose config rollout is under way. */
  inFlight: ReadonlySet<string>;
  /** The workload's turn has come. */
  wake: (key: string) => void;
  now: () => number;
}

/** The fleet-wide limits on starting rollouts. Workloads wait in line, first come, first served. */
export class RolloutLimiter {
  private readonly limits: Limits;
  private readonly host: LimiterHost;
  private readonly bucket: TokenBucket;
  private readonly line = new Set<string>();
  /** These have a place already, and skip the line: in it, the fix for a bad rollout would wait for that rollout. */
  private readonly alreadyRolling = new Set<string>();
  private readonly granted = new Set<string>();
  private timer?: NodeJS.Timeout;

  /** `earlierStarts` are replayed, so that a new leader does not begin with a full bucket. */
  constructor(limits: Limits, host: LimiterHost, earlierStarts: readonly number[] = []) {
    this.limits = limits;
    this.host = host;
    this.bucket = new TokenBucket(limits.updateRate, limits.updateBurst);
    for (const start of earlierStarts.toSorted((a, b) => a - b)) {
      if (start <= host.now() && this.bucket.waitAt(start) === 0) this.bucket.take(start);
    }
  }

  /** Joins the line, or keeps the place in it. After `go`, the caller has to `leave`. */
  ask(key: string): Peers['turn'] {
    if (!this.granted.has(key)) {
      (this.host.inFlight.has(key) && !this.line.has(key) ? this.alreadyRolling : this.line).add(key);
      this.advance(key);
    }
    if (this.granted.has(key)) return 'go';
    return this.isFull() && !this.alreadyRolling.has(key) ? 'cap' : 'rate';
  }

  leave(key: string, tokenSpent: boolean): void {
    this.line.delete(key);
    this.alreadyRolling.delete(key);
    if (this.granted.delete(key) && !tokenSpent) this.bucket.giveBack();
    this.advance();
  }

  stop(): void {
    this.line.clear();
    this.alreadyRolling.clear();
    clearTimeout(this.timer);
  }

  private isFull(): boolean {
    const { inFlight } = this.host;
    if (this.limits.maxInFlight === 0) return false;
    return inFlight.size + [...this.granted].filter((key) => !inFlight.has(key)).length >= this.limits.maxInFlight;
  }

  private advance(asker?: string): void {
    for (const key of this.alreadyRolling) {
      if (!this.host.inFlight.has(key)) this.line.add(key);
      else if (!this.grant(key, asker)) return;
      this.alreadyRolling.delete(key);
    }
    for (const key of this.line) {
      if (this.isFull() || !this.grant(key, asker)) return;
      this.line.delete(key);
    }
  }

  private grant(key: string, asker: string | undefined): boolean {
    const now = this.host.now();
    const wait = this.bucket.waitAt(now);
    if (wait > 0) {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.advance(), Math.min(Math.ceil(wait), 60_000));
      return false;
    }
    this.bucket.take(now);
    this.granted.add(key);
    if (key !== asker) this.host.wake(key);
    return true;
  }
}
