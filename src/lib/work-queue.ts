export interface QueueSettings {
  workers: number;
  /** Resolves to the delay after which the key is due again, if it is. A rejection is retried with back-off. */
  work: (key: string) => Promise<number | undefined>;
  onError: (key: string, error: unknown) => void;
}

const FIRST_RETRY = 5;
const MAX_RETRY = 15_000;
// Timers overflow after 24 days, and the wall clock, which windows go by, may be set meanwhile.
const MAX_DELAY = 600_000;

/** Keys waiting for work. Duplicates collapse, no key is worked on twice at once, and waiting takes no worker. */
export class WorkQueue {
  private readonly settings: QueueSettings;
  private readonly waiting = new Set<string>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly again = new Set<string>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly failures = new Map<string, number>();
  private state: 'new' | 'started' | 'stopped' = 'new';
  private scheduled = false;

  constructor(settings: QueueSettings) {
    this.settings = settings;
  }

  get depth(): number {
    return this.waiting.size + this.again.size;
  }

  get active(): number {
    return this.running.size;
  }

  readonly add = (key: string): void => {
    if (this.state === 'stopped') return;
    (this.running.has(key) ? this.again : this.waiting).add(key);
    if (this.scheduled) return;
    // Not at once: the caller may be halfway through updating a cache, or through adding a thousand keys.
    this.scheduled = true;
    queueMicrotask(() => {
      this.scheduled = false;
      this.dispatch();
    });
  };

  start(): void {
    if (this.state === 'new') this.state = 'started';
    this.dispatch();
  }

  /** Resolves when the work under way has ended. */
  async stop(): Promise<void> {
    this.state = 'stopped';
    this.timers.forEach(clearTimeout);
    await Promise.all(this.running.values());
  }

  private dispatch(): void {
    for (const key of this.waiting) {
      if (this.state !== 'started' || this.running.size >= this.settings.workers) return;
      this.waiting.delete(key);
      clearTimeout(this.timers.get(key));
      this.timers.delete(key);
      // The work starts a tick later, so that a key it adds at once is seen to be running.
      this.running.set(key, Promise.resolve(key).then(this.process));
    }
  }

  private readonly process = async (key: string): Promise<void> => {
    let delay: number | undefined;
    try {
      delay = await this.settings.work(key);
      this.failures.delete(key);
    } catch (error) {
      const failures = this.failures.get(key) ?? 0;
      this.failures.set(key, failures + 1);
      delay = Math.min(MAX_RETRY, FIRST_RETRY * 2 ** failures);
      if (this.state !== 'stopped') this.settings.onError(key, error);
    }
    this.running.delete(key);
    if (this.again.delete(key)) this.waiting.add(key);
    else if (delay !== undefined && this.state !== 'stopped') {
      this.timers.set(key, setTimeout(this.add, Math.min(Math.max(delay, 1), MAX_DELAY), key));
    }
    // By way of the event loop, so that a long run of work with no I/O in it cannot starve the webhook.
    setImmediate(() => this.dispatch());
  };
}
