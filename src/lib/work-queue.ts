import { FairQueue, type Shares } from './fair-queue.ts';

export interface QueueSettings {
  workers: Shares;
  /** Groups of keys take turns. */
  groupOf: (key: string) => string;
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
  private readonly waiting: FairQueue<string>;
  private readonly running = new Map<string, Promise<void>>();
  private readonly again = new Set<string>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly failures = new Map<string, number>();
  private state: 'new' | 'started' | 'stopped' = 'new';
  private scheduled = false;

  constructor(settings: QueueSettings) {
    this.settings = settings;
    this.waiting = new FairQueue(settings.workers);
  }

  get depth(): number {
    return this.waiting.size + this.again.size;
  }

  get active(): number {
    return this.running.size;
  }

  readonly add = (key: string): void => {
    if (this.state === 'stopped') return;
    if (this.running.has(key)) this.again.add(key);
    else this.waiting.add(this.settings.groupOf(key), key);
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
    for (let next; this.state === 'started' && (next = this.waiting.take());) {
      const key = next.item;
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
    this.waiting.done(this.settings.groupOf(key));
    if (this.again.delete(key)) this.waiting.add(this.settings.groupOf(key), key);
    else if (delay !== undefined && this.state !== 'stopped') {
      this.timers.set(key, setTimeout(this.add, Math.min(Math.max(delay, 1), MAX_DELAY), key));
    }
    // By way of the event loop, so that a long run of work with no I/O in it cannot starve the webhook.
    setImmediate(() => this.dispatch());
  };
}
