import { createHmac, hash } from 'node:crypto';
import objectHash from 'object-hash';
import type { ChildName } from '../workload/child.ts';
import type { KeyDigests } from '../workload/key-digests.ts';
import type { HashKey } from '../policy/hash-keys.ts';

// Stamps and records are stored on workloads, so nothing here may change: a different result restarts production.

export function fingerprint({ kind, namespace, name }: ChildName, keys: KeyDigests, { secret }: HashKey): string {
  return keys.remember(
    () => JSON.stringify([kind, namespace, name, secret]),
    () => {
      const text = JSON.stringify([kind, namespace, name, keys.entries()]);
      return secret === undefined ? hash('sha256', text) : createHmac('sha256', secret).update(text).digest('hex');
    },
  );
}

export function stampOf(fingerprints: readonly string[]): string {
  return objectHash(fingerprints.toSorted(), { algorithm: 'sha256', respectType: false });
}
