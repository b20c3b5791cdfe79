import { createHmac } from 'node:crypto';

export interface HashKey {
  /** What a record names; it gives nothing of the key away. */
  id: string;
  secret?: string;
}

export const NO_KEY: HashKey = { id: 'none' };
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

export function findKey(keys: readonly HashKey[], id: string): HashKey | undefined {
  return id === NO_KEY.id ? NO_KEY : keys.find((key) => key.id === id);
}
