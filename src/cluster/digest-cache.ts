import { setTimeout as sleep } from 'node:timers/promises';
import {
  childId,
  digestChild,
  type ChildDigest,
  type ChildId,
  type ChildKind,
  type ChildName,
  type Children,
  type ChildState,
} from '../core/workload/child.ts';
import type { Client } from '../kube/client.ts';
import { wholeSecond } from '../lib/time.ts';
import type { ChildCatalog } from './child-catalog.ts';
import { DigestBudget } from './digest-budget.ts';
import { fetchChildren } from './fetch-children.ts';
import { stateWithoutFetch, type ChildSources } from './live-children.ts';

export type WantedChild = ChildName & { id: ChildId };

/** Times are `performance.now()`. A read is dated by when it began: it holds everything written before then. */
interface Entry extends ChildName {
  digest?: ChildDigest;
  readAt: number;
  /** When the watch last had news of it. */
  changedAt: number;
  deletedAt: number;
  reading?: { began: number; done: Promise<void> };
}

export interface DigestCacheHost extends ChildSources {
  isWanted: (id: ChildId) => boolean;
  /** A read found what the watch has not shown yet. */
  onNews: (id: ChildId) => void;
}

const WATCH_LAG = 1000;
const MAX_FORMER_UIDS = 8;
const MAX_REPLACED_SECRETS = 10_000;

/** Corrects the time that managedFields gives by what swell has seen itself. */
function dated(digest: ChildDigest, before: ChildDigest | undefined): ChildDigest {
  if (before?.createdAt !== digest.createdAt) return digest;
  if (digest.keys.identity() === before.keys.identity())
    return { ...digest, changedAt: before.changedAt, changedBy: before.changedBy };
  if (digest.changedAt > before.changedAt) return digest;
  const changedAt = Math.max(before.changedAt, wholeSecond(Date.now()));
  return { ...digest, changedAt, changedBy: changedAt - digest.changedAt <= WATCH_LAG ? digest.changedBy : undefined };
}

/** Digests of the children that some workload reads. Each is fetched when it is first needed after a change. */
export class DigestCache {
  private readonly entries = new Map<ChildId, Entry>();
  /** Kept apart from the entries: a Secret that only a regular expression names has no reader, so no entry, while it is gone. */
  private readonly formerUids = new Map<ChildId, string[]>();
  private readonly budget = new DigestBudget();
  private readonly client: Client;
  private readonly catalog: ChildCatalog;
  private readonly host: DigestCacheHost;

  constructor(client: Client, catalog: ChildCatalog, host: DigestCacheHost) {
    this.client = client;
    this.catalog = catalog;
    this.host = host;
  }

  invalidate(child: WantedChild, deleted: boolean): void {
    const entry = this.entryFor(child);
    entry.changedAt = performance.now();
    if (deleted) entry.deletedAt = entry.changedAt;
  }

  readonly goneSince = (id: ChildId): number | undefined => {
    const entry = this.entries.get(id);
    // While the watch still lists the child, the deletion that it knows of is an earlier one.
    if (!entry || entry.deletedAt === -Infinity || this.catalog.find(entry)) return undefined;
    return Date.now() - (performance.now() - entry.deletedAt) - WATCH_LAG;
  };

  /** A re-created Secret has a new UID, and so a new salt. With the old one, the same data is still recognised. */
  noteFormerUid(id: ChildId, uid: string): void {
    const uids = [uid, ...(this.formerUids.get(id) ?? [])].slice(0, MAX_FORMER_UIDS);
    this.formerUids.delete(id);
    this.formerUids.set(id, uids);
    if (this.formerUids.size > MAX_REPLACED_SECRETS) this.formerUids.delete(this.formerUids.keys().next().value ?? '');
  }

  forget(id: ChildId): void {
    const entry = this.entries.get(id);
    if (entry) this.budget.adjust(entry.namespace, -(entry.digest?.keys.bytes ?? 0));
    this.entries.delete(id);
  }

  /** A read may have seen a child that came and went while the watch was away, and no event will say so. */
  recheck(kind: ChildKind): void {
    for (const [id, entry] of this.entries) {
      if (entry.kind !== kind || this.agreesWithWatch(entry)) continue;
      entry.changedAt = performance.now();
      this.host.onNews(id);
    }
  }

  /**
   * The children, each from a read begun at `notBefore` or later, and when the oldest read began.
   * A child that was deleted after `recordSeenAt` does not count as new: pods may have started before that.
   */
  async read(
    wanted: readonly WantedChild[],
    notBefore: number,
    recordSeenAt: number,
    signal: AbortSignal,
  ): Promise<{ children: Children; readAt: number }> {
    const entries = new Map(
      wanted.filter((child) => !stateWithoutFetch(this.host, child)).map((child) => [child.id, this.entryFor(child)]),
    );
    const waits = new Set<Promise<void>>();
    const stale = new Map<ChildId, Entry>();
    for (const [id, entry] of entries) {
      const needed = this.agreesWithWatch(entry) ? notBefore : Math.max(notBefore, entry.changedAt);
      if (entry.readAt >= needed) continue;
      if (entry.reading && entry.reading.began >= needed) waits.add(entry.reading.done);
      else stale.set(id, entry);
    }
    if (stale.size > 0) waits.add(this.refresh(stale, signal));
    try {
      await Promise.all(waits);
    } finally {
      for (const id of entries.keys()) if (!this.host.isWanted(id)) this.forget(id);
    }

    let readAt = Infinity;
    const children = new Map<ChildId, ChildState>();
    for (const child of wanted) {
      const entry = entries.get(child.id);
      readAt = Math.min(readAt, entry?.readAt ?? Infinity);
      const state = entry ? this.stateOf(entry, recordSeenAt) : stateWithoutFetch(this.host, child);
      // With neither, its namespace has come into scope during the read, and the workload is about to be decided again.
      children.set(child.id, state ?? 'unwatched');
    }
    return { children, readAt };
  }

  private entryFor({ id, kind, namespace, name }: WantedChild): Entry {
    const changedAt = performance.now();
    const entry = this.entries.get(id) ?? { kind, namespace, name, changedAt, readAt: -Infinity, deletedAt: -Infinity };
    this.entries.set(id, entry);
    return entry;
  }

  private agreesWithWatch(entry: Entry): boolean {
    return entry.digest?.version === this.catalog.find(entry)?.version;
  }

  private stateOf(entry: Entry, recordSeenAt: number): ChildState {
    if (!entry.digest) return 'absent';
    const unchangedSinceCreate =
      this.catalog.find(entry)?.unchangedSinceCreate && this.agreesWithWatch(entry) && entry.deletedAt < recordSeenAt;
    // A read may find a Secret's successor before the watch has said that it went.
    const salts = entry.digest.salts && [
      ...new Set(
        [
          ...entry.digest.salts,
          this.catalog.find(entry)?.uid ?? [],
          ...(this.formerUids.get(childId(entry)) ?? []),
        ].flat(),
      ),
    ];
    return unchangedSinceCreate || (salts?.length ?? 0) > 1
      ? { ...entry.digest, unchangedSinceCreate, salts }
      : entry.digest;
  }

  private refresh(stale: ReadonlyMap<ChildId, Entry>, signal: AbortSignal): Promise<void> {
    const began = performance.now();
    const reserved: [namespace: string, bytes: number][] = [];
    const reduce: typeof digestChild = (kind, object) => {
      const { namespace = '', name = '', resourceVersion } = object.metadata ?? {};
      const known = stale.get(childId({ kind, namespace, name }))?.digest;
      if (known && known.version === resourceVersion) return known;
      const digest = digestChild(kind, object);
      const growth = Math.max(0, digest.keys.bytes - (known?.keys.bytes ?? 0));
      this.budget.take(namespace, growth);
      reserved.push([namespace, growth]);
      return digest;
    };
    const fetchAll = async (): Promise<void> => {
      const found = await fetchChildren(this.client, [...stale.values()], {
        reduce,
        contentsOf: this.catalog.contentsOf,
        signal,
      });
      // Only the watch can tell whether a child that is this new has changed since it was created.
      const giveUpAt = performance.now() + WATCH_LAG;
      const unannounced = ([id, entry]: [ChildId, Entry]): boolean =>
        found.has(id) && !entry.digest && !this.catalog.find(entry);
      while (performance.now() < giveUpAt && [...stale].some(unannounced)) await sleep(10);

      for (const [id, entry] of stale) {
        if (entry.readAt > began) continue;
        const digest = found.get(id);
        entry.readAt = began;
        if (digest?.version === entry.digest?.version) continue;
        const expected = entry.changedAt <= began && digest?.version === this.catalog.find(entry)?.version;
        if (this.entries.get(id) === entry)
          this.budget.adjust(entry.namespace, (digest?.keys.bytes ?? 0) - (entry.digest?.keys.bytes ?? 0));
        entry.digest = digest && dated(digest, entry.digest);
        if (!expected) this.host.onNews(id);
      }
    };
    const done = fetchAll().finally(() => {
      for (const [namespace, bytes] of reserved) this.budget.adjust(namespace, -bytes);
      for (const entry of stale.values()) if (entry.reading === reading) entry.reading = undefined;
    });
    const reading = { began, done };
    for (const entry of stale.values()) entry.reading = reading;
    return done;
  }
}
