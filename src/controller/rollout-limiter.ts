import type { Leader } from '../core/rollout/leader.ts';
import { namespaceOfKey } from '../core/workload/workload.ts';
import { TokenBucket } from '../lib/token-bucket.ts';

export interface Limits {
  updateRate: number;
  updateBurst: number;
  maxInFlight: number;
}

export interface LimiterHost {
  /** The workload's turn has come. */
  wake: (key: string) => void;
  now: () => number;
  /** The longest that a rollout holds a place, however it goes and however often it is renewed. */
  placeTime: number;
}

/** The workloads of one namespace that wait. */
interface Line {
  /** One that is already rolling skips the queue. Otherwise its fix would wait for the place that it holds itself. */
  fixes: Set<string>;
  others: Set<string>;
}

interface Grant {
  givenAt: number;
  /** Its place is that of a rollout under way, and does not lapse with the turn. */
  hasPlace: boolean;
}

/** A turn has to be used within this time, and then its write holds the place for this long: one that hangs must not block others. */
const GRANT_TIME = 5000;
const MAX_TIMER = 60_000;

/** The fleet-wide limits on starting rollouts. Namespaces take turns, and within one it is first come, first served. */
export class RolloutLimiter {
  private readonly limits: Limits;
  private readonly host: LimiterHost;
  private readonly bucket: TokenBucket;
  private readonly lines = new Map<string, Line>();
  private readonly underWay = new Set<string>();
  /** Each with when it ends. */
  private readonly places = new Map<string, number>();
  private readonly grants = new Map<string, Grant>();
  private readonly lastTurns = new Map<string, number>();
  private turns = 0;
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

  /** The limit that keeps workloads waiting now, if one does. */
  get holdingBack(): Exclude<Leader['turn'], 'go'> | undefined {
    return this.lines.size === 0 ? undefined : this.isFull() ? 'cap' : 'rate';
  }

  /** Told whether each workload's config rollout is under way. One that had no turn gets a place only if it is spare. */
  track(key: string, isUnderWay: boolean, startedAt = Infinity): void {
    if (isUnderWay === this.underWay.has(key)) return;
    this.underWay[isUnderWay ? 'add' : 'delete'](key);
    const grant = this.grants.get(key);
    if (grant && isUnderWay) this.keepPlace(key, grant);
    if (grant) return;
    if (isUnderWay && this.lines.size === 0 && !this.isFull())
      this.takePlace(key, Math.min(startedAt, this.host.now()) + this.host.placeTime);
    if (!isUnderWay && this.places.delete(key)) this.advance();
  }

  /** Joins the line, or keeps the place in it. After `go`, the caller has to `leave`. */
  ask(key: string): Leader['turn'] {
    if ((this.grants.get(key)?.givenAt ?? Infinity) + GRANT_TIME <= this.host.now()) this.leave(key, false);
    if (!this.grants.has(key)) {
      const line = this.lines.get(namespaceOfKey(key)) ?? { fixes: new Set(), others: new Set() };
      this.lines.set(namespaceOfKey(key), line);
      if (!line.others.has(key)) (this.places.has(key) ? line.fixes : line.others).add(key);
      this.advance(key);
    }
    const grant = this.grants.get(key);
    if (!grant) return this.isFull() && !this.places.has(key) ? 'cap' : 'rate';
    if (!grant.hasPlace) this.takePlace(key, this.host.now() + GRANT_TIME);
    return 'go';
  }

  leave(key: string, tokenSpent: boolean): void {
    const grant = this.grants.get(key);
    if (!this.stepOut(key) && !grant) return;
    this.grants.delete(key);
    if (grant && !tokenSpent) this.bucket.giveBack();
    if (grant && tokenSpent && this.underWay.has(key)) this.keepPlace(key, grant);
    if (grant && !(grant.hasPlace && this.underWay.has(key))) this.places.delete(key);
    this.advance();
  }

  stop(): void {
    this.lines.clear();
    clearTimeout(this.timer);
  }

  private stepOut(key: string): boolean {
    const line = this.lines.get(namespaceOfKey(key));
    if (!line || !(line.fixes.delete(key) || line.others.delete(key))) return false;
    if (line.fixes.size + line.others.size === 0) this.lines.delete(namespaceOfKey(key));
    return true;
  }

  /** The turn's write has gone through. If its place has lapsed, it counts even past the cap, and as another turn. */
  private keepPlace(key: string, grant: Grant): void {
    if (grant.hasPlace) return;
    grant.hasPlace = true;
    if (this.limits.maxInFlight > 0 && (this.places.get(key) ?? -Infinity) <= this.host.now())
      this.lastTurns.set(namespaceOfKey(key), ++this.turns);
    this.takePlace(key, grant.givenAt + this.host.placeTime);
  }

  private takePlace(key: string, until: number): void {
    if (this.limits.maxInFlight > 0) this.places.set(key, until);
    if (!this.lastTurns.has(namespaceOfKey(key))) this.lastTurns.set(namespaceOfKey(key), ++this.turns);
  }

  private isFull(): boolean {
    const now = this.host.now();
    for (const [key, until] of this.places) if (until <= now) this.places.delete(key);
    return this.limits.maxInFlight > 0 && this.places.size >= this.limits.maxInFlight;
  }

  /** From the namespace whose last turn is longest ago. */
  private next(): string | undefined {
    const isFull = this.isFull();
    let best: { key: string; turn: number } | undefined;
    for (const [namespace, { fixes, others }] of this.lines) {
      for (const key of fixes) if (!this.places.has(key) && fixes.delete(key)) others.add(key);
      const [key] = fixes.size > 0 || isFull ? fixes : others;
      const turn = this.lastTurns.get(namespace) ?? 0;
      if (key !== undefined && turn < (best?.turn ?? Infinity)) best = { key, turn };
    }
    return best?.key;
  }

  private advance(asker?: string): void {
    clearTimeout(this.timer);
    for (let key; this.lines.size > 0;) {
      const now = this.host.now();
      key = this.next();
      const wait = key === undefined ? Math.min(...this.places.values()) - now : this.bucket.waitAt(now);
      if (key === undefined || wait > 0) {
        this.timer = setTimeout(() => this.advance(), Math.min(Math.ceil(wait), MAX_TIMER));
        return;
      }
      this.bucket.take(now);
      this.stepOut(key);
      const hasPlace = this.places.has(key);
      this.grants.set(key, { givenAt: now, hasPlace });
      if (!hasPlace) this.takePlace(key, now + GRANT_TIME);
      this.lastTurns.set(namespaceOfKey(key), ++this.turns);
      if (key !== asker) this.host.wake(key);
    }
    // With nobody waiting and no place taken, no namespace is owed a turn.
    if (this.places.size === 0) this.lastTurns.clear();
  }
}
