import { shorten, shortHash } from '../../lib/short-hash.ts';
import type { HashKey } from '../policy/hash-keys.ts';
import type { ChildName } from '../workload/child.ts';
import type { KeyDigests } from '../workload/key-digests.ts';
import { fingerprint } from './fingerprint.ts';

/** What pods get from one child. `ignored`: it restarts nothing. */
export type Entry = ({ state: 'absent' | 'ignored' } | { state: 'content'; print: string; keyId: string }) & {
  notes?: ChildNotes;
};

/** An entry for each child, by label. */
export type Content = ReadonlyMap<string, Entry>;

/** What else is known of what the pods got from a child. */
export interface ChildNotes {
  /** Nothing shows that the pods started on this content. */
  assumed?: boolean;
  /** With an exclusion in force: the entry as it was when the pods started, with nothing excluded. */
  unfiltered?: Entry;
  /** When the live content first differed from that. */
  differsSince?: number;
  /** When swell first saw that. Removing a key leaves no time of its own, so only later pods are sure to have the change. */
  noticedAt?: number;
  /** The keys that the entry leaves out. */
  excluded?: string[];
  /** Keys that a `subPath` names, and that the pods started without. */
  lacks?: string[];
  /** A kubelet may have cached it for good. */
  immutable?: boolean;
  /** It was immutable and has been replaced, so new pods may have been given the cached content. */
  replaced?: boolean;
}

export const ABSENT: Entry = { state: 'absent' };
export const IGNORED: Entry = { state: 'ignored' };

export function contentEntry(child: ChildName, keys: KeyDigests, key: HashKey): Entry {
  return { state: 'content', print: shorten(fingerprint(child, keys, key)), keyId: key.id };
}

/** Names one entry, without its notes. The hash key is left out if it is `usualKeyId`. */
export function entryId(entry: Entry, usualKeyId?: string): string {
  if (entry.state !== 'content') return entry.state;
  return entry.keyId === usualKeyId ? entry.print : `${entry.print}@${entry.keyId}`;
}

/** Names the content of all children together. */
export function contentId(content: Content): string {
  const prints = [...content.values()].flatMap((entry) => (entry.state === 'content' ? entry.print : []));
  return shortHash(prints.sort().join());
}

export function withNotes(entry: Entry, notes: ChildNotes | undefined): Entry {
  const kept = Object.entries<unknown>({ ...entry.notes, ...notes }).filter(
    ([, value]) => value !== undefined && value !== false,
  );
  return kept.length > 0 || entry.notes
    ? { ...entry, notes: kept.length > 0 ? Object.fromEntries(kept) : undefined }
    : entry;
}
