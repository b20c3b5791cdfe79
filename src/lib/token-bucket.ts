/** A token bucket with the time passed in. A rate of 0 means no limit. */
export class TokenBucket {
  private readonly interval: number;
  private readonly burst: number;
  /** When the bucket will be full again. */
  private fullAt = -Infinity;

  constructor(perSecond: number, burst: number) {
    this.interval = perSecond > 0 ? 1000 / perSecond : 0;
    this.burst = burst;
  }

  /** How long until a token is there. */
  waitAt(now: number): number {
    return Math.max(0, this.fullAt - (this.burst - 1) * this.interval - now);
  }

  take(now: number): void {
    this.fullAt = Math.max(this.fullAt, now) + this.interval;
  }

  giveBack(): void {
    this.fullAt -= this.interval;
  }
}
