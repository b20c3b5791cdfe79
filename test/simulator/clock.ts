/** Virtual time. It starts off the whole second, so that the API server's rounding matters as it does on a cluster. */
export class Clock {
  readonly origin = Date.parse('2026-01-05T09:00:00.300Z');
  now = this.origin;
  private readonly alarms = new Map<() => void, number>();

  /** The time as the API server stores it. */
  get timestamp() {
    return timestamp(this.now);
  }

  /** The seconds since the simulation began. */
  get elapsed() {
    return (this.now - this.origin) / 1000;
  }

  /** Calls `ring` at that time, or earlier if it is already set for an earlier one. */
  setAlarm(time: number, ring: () => void) {
    if (time < (this.alarms.get(ring) ?? Infinity)) this.alarms.set(ring, time);
  }

  /** Goes to the next alarm, or to `limit` if that comes first. */
  advance(limit: number) {
    this.now = Math.max(this.now, Math.min(limit, ...this.alarms.values()));
    for (const [ring, time] of [...this.alarms]) {
      if (time > this.now) continue;
      this.alarms.delete(ring);
      ring();
    }
  }
}

export const timestamp = (time: number) => `${new Date(time).toISOString().slice(0, 19)}Z`;
