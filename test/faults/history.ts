import type { Json } from '../../scripts/control-plane/api.ts';

export interface Moment {
  revision: number;
  /** When the write arrived, in milliseconds. */
  at: number;
}

/** `object` is unset for a deletion. */
export interface Write extends Moment {
  object?: Json;
}

export interface Span {
  from: number;
  to: number;
}

/** What an etcd restore took away: all that came after `revision`. */
export interface Erasure extends Moment {
  writes: Map<string, Write[]>;
}

const NEVER_WRITTEN: Write = { revision: 0, at: 0 };

/** The index of the last write that passes a test, which has to hold up to some write and not after it. */
function lastIndex(writes: readonly Write[], test: (write: Write) => boolean) {
  let [low, high] = [0, writes.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (test(writes[middle]!)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Every write to one namespace, by `kind/name`, and what the test knows of the run besides. */
export class History {
  revision = 0;
  lastWriteAt = 0;
  /** When no replica that could act on it was watching. */
  readonly blindSpans: Span[] = [];
  /** When swell had called everything Current, and had nothing left to do. */
  readonly quietMoments: Moment[] = [];
  readonly erasures: Erasure[] = [];
  private readonly writes = new Map<string, Write[]>();
  private readonly workloadIds = new Set<string>();
  private readonly podIds = new Map<string, Set<string>>();

  add(kind: string, name: string, write: Write) {
    const id = `${kind}/${name}`;
    if (!this.writes.has(id)) this.writes.set(id, [NEVER_WRITTEN]);
    this.writes.get(id)!.push(write);
    this.revision = write.revision;
    this.lastWriteAt = write.at;
    if (['deployment', 'statefulset', 'daemonset'].includes(kind)) this.workloadIds.add(id);
    const app = kind === 'pod' && write.object?.metadata.labels.app;
    if (app) this.podIds.set(app, (this.podIds.get(app) ?? new Set<string>()).add(id));
  }

  /** Goes back as etcd has. The simulated containers exist only in etcd, so they go back too. */
  rewind(revision: number, at: number) {
    const erased = [...this.writes].map(([id, writes]) => [id, writes.splice(this.indexAt(id, revision) + 1)] as const);
    this.erasures.push({ revision, at, writes: new Map(erased) });
    this.revision = revision;
  }

  /** They begin with the object's absence. */
  writesOf(id: string): readonly Write[] {
    return this.writes.get(id) ?? [NEVER_WRITTEN];
  }

  indexAt(id: string, revision: number) {
    return lastIndex(this.writesOf(id), (write) => write.revision <= revision);
  }

  latest(id: string): Json {
    return this.writesOf(id).at(-1)!.object;
  }

  /** The versions that were live at some point from `from` until revision `to`. Both parts of `from` are limits. */
  liveDuring(id: string, from: Moment, to: number) {
    const writes = this.writesOf(id);
    const first = lastIndex(writes, ({ revision, at }) => revision <= from.revision || at <= from.at);
    const last = this.indexAt(id, to);
    return writes.slice(Math.min(first, last), last + 1);
  }

  ids() {
    return [...this.writes.keys()];
  }

  workloads() {
    return [...this.workloadIds];
  }

  /** All the pods that workloads of this name have ever had. */
  podsOf(workload: string) {
    return [...(this.podIds.get(workload.split('/')[1]!) ?? [])];
  }

  hasBlindSpan({ from, to }: Span) {
    return this.blindSpans.some((span) => span.from < to && span.to > from);
  }

  /** For how much of a span swell was watching. */
  watchedTime({ from, to }: Span) {
    const overlaps = this.blindSpans.map((span) => Math.max(0, Math.min(to, span.to) - Math.max(from, span.from)));
    return to - from - overlaps.reduce((sum, overlap) => sum + overlap, 0);
  }
}
