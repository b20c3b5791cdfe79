import { createHmac } from 'node:crypto';
import type { ChildDigest } from '../workload/child.ts';

export interface HashKey {
  /** What a record names; it gives nothing of the key away. */
  id: string;
  secret?: string;
}

export interface Keying {
  /** The current key first, then earlier ones. */
  hashKeys: readonly HashKey[];
  saltSecrets: boolean;
}

export const NO_KEY: HashKey = { id: 'none' };
const SALTED = '_salted';
const MIN_KEY_LENGTH = 16;

/** Reads a key file: one key on each line, the current one first. Errors never show a key. */
export function parseHashKeys(text: string): HashKey[] {
  const keys = text.split('\n').flatMap((line, index): HashKey[] => {
    const secret = line.trim();
    if (secret === '' || secret.startsWith('#')) return [];
    if (secret.length < MIN_KEY_LENGTH) {
      throw new Error(`the key on line ${index + 1} is shorter than ${MIN_KEY_LENGTH} characters`);
    }
    return [{ id: createHmac('sha256', secret).update('swell key id').digest('hex').slice(0, 8), secret }];
  });
  if (keys.length === 0) throw new Error('it holds no key');
  return keys;
}

export function currentKey(keys: readonly HashKey[]): HashKey {
  return keys[0] ?? NO_KEY;
}

/** The key with this ID, salted or not, as it is before any salt. */
export function findKey(keys: readonly HashKey[], id: string): HashKey | undefined {
  const base = isSalted(id) ? id.slice(0, -SALTED.length) : id;
  return base === NO_KEY.id ? NO_KEY : keys.find((key) => key.id === base);
}

function isSalted(id: string): boolean {
  return id.endsWith(SALTED);
}

/** The ID says that there is a salt, and gives nothing of it away. */
function salted({ id, secret = '' }: HashKey, salt: string): HashKey {
  return { id: id + SALTED, secret: `${secret}\n${salt}` };
}

/** The key for a new fingerprint of this child. */
export function keyFor({ hashKeys, saltSecrets }: Keying, { salts }: ChildDigest): HashKey {
  const salt = saltSecrets ? salts?.[0] : undefined;
  return salt === undefined ? currentKey(hashKeys) : salted(currentKey(hashKeys), salt);
}

/** The keys that a fingerprint of this child with this ID may have been made under. */
export function keysWithId(keys: readonly HashKey[], id: string, { salts = [] }: ChildDigest): HashKey[] {
  const key = findKey(keys, id);
  if (!key) return [];
  return isSalted(id) ? salts.map((salt) => salted(key, salt)) : [key];
}
