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
  /** It gets the workers that news leaves, and news never waits for those that it has. */
  private readonly backlog: FairQueue<string>;
  private readonly running = new Map<string, Promise<void>>();
  private readonly again = new Set<string>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly failures = new Map<string, number>();
  private state: 'new' | 'started' | 'stopped' = 'new';
  private scheduled = false;

  constructor(settings: QueueSettings) {
    this.settings = settings;
    this.waiting = new FairQueue(settings.workers);
    this.backlog = new FairQueue(settings.workers, () => this.waiting.active);
  }

  get depth(): number {
    return this.waiting.size + this.backlog.size + this.again.size;
  }

  get active(): number {
    return this.running.size;
  }

  readonly add = (key: string): void => {
    if (this.state === 'stopped') return;
    const group = this.settings.groupOf(key);
    this.backlog.delete(group, key);
    if (this.running.has(key)) this.again.add(key);
    else this.waiting.add(group, key);
    this.schedule();
  };

  /** For a key of which there is no news, and that is only due for a look. */
  readonly addToBacklog = (key: string): void => {
    const group = this.settings.groupOf(key);
    if (this.state === 'stopped' || this.waiting.has(group, key)) return;
    if (this.running.has(key)) this.again.add(key);
    else this.backlog.add(group, key);
    this.schedule();
  };

  start(): void {
    if (this.state === 'new') this.state = 'started';
    this.schedule();
  }

  /** Resolves when the work under way has ended. */
  async stop(): Promise<void> {
    this.state = 'stopped';
    this.timers.forEach(clearTimeout);
    await Promise.all(this.running.values());
  }

  /** Not at once: the caller may be halfway through updating a cache. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(this.dispatch);
  }

  /** One key of each queue for each turn of the event loop, so that the webhook and the watches get in between. */
  private readonly dispatch = (): void => {
    this.scheduled = false;
    for (const queue of [this.waiting, this.backlog]) {
      const next = this.state === 'started' ? queue.take() : undefined;
      if (!next) continue;
      const key = next.item;
      clearTimeout(this.timers.get(key));
      this.timers.delete(key);
      // The work starts a tick later, so that a key it adds at once is seen to be running.
      this.running.set(
        key,
        Promise.resolve().then(() => this.process(key, queue)),
      );
      this.schedule();
    }
  };

  private async process(key: string, queue: FairQueue<string>): Promise<void> {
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
    queue.done(this.settings.groupOf(key));
    if (this.again.delete(key)) this.waiting.add(this.settings.groupOf(key), key);
    else if (delay !== undefined && this.state !== 'stopped') {
      this.timers.set(key, setTimeout(this.add, Math.min(Math.max(delay, 1), MAX_DELAY), key));
    }
    this.schedule();
  }
}
