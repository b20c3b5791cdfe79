import { mkdirSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { generate } from 'selfsigned';

export interface Pair {
  cert: string;
  key: string;
}

const common = { keyType: 'ec', algorithm: 'sha256' } as const;

export async function makeAuthority(): Promise<Pair> {
  const made = await generate([{ name: 'commonName', value: 'swell development CA' }], {
    ...common,
    extensions: [
      { name: 'basicConstraints', cA: true, critical: true },
      { name: 'keyUsage', keyCertSign: true, critical: true },
    ],
  });
  return { cert: made.cert, key: made.private };
}

/** A certificate for a server or a client. */
export async function issue(
  ca: Pair,
  hosts: readonly string[] = ['127.0.0.1', 'localhost'],
  days = 365,
): Promise<Pair> {
  const made = await generate([{ name: 'commonName', value: 'swell' }], {
    ...common,
    ca,
    notAfterDate: new Date(Date.now() + days * 86_400_000),
    extensions: [
      { name: 'basicConstraints', cA: false },
      { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
      {
        name: 'subjectAltName',
        altNames: hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host })),
      },
    ],
  });
  return { cert: made.cert, key: made.private };
}

/** Lays the files out as `--cert-dir` and a `kubernetes.io/tls` Secret have them. */
export function writeCertDir(folder: string, ca: Pair, pair: Pair): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'ca.crt'), ca.cert);
  writeFileSync(join(folder, 'tls.crt'), pair.cert);
  writeFileSync(join(folder, 'tls.key'), pair.key, { mode: 0o600 });
}
