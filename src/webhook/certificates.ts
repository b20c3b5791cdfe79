import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import type { Logger } from 'pino';
import { messageOf } from '../lib/text.ts';

export interface CertificateFiles {
  certDir: string;
  clientCaFile?: string;
}

export interface Certificates {
  cert: string;
  key: string;
  ca?: string;
  expiresAt: number;
}

const CHECK_EVERY = 1000;

async function readPem<T>(path: string, what: string, parse: (pem: string) => T): Promise<{ pem: string; parsed: T }> {
  const pem = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new Error(`cannot read the webhook's ${what}: ${messageOf(error)}`);
  });
  try {
    return { pem, parsed: parse(pem) };
  } catch (error) {
    throw new Error(`${path} is not a ${what} in PEM format`, { cause: error });
  }
}

export async function loadCertificates(
  { certDir, clientCaFile }: CertificateFiles,
  known?: Certificates,
): Promise<Certificates> {
  const [certPath, keyPath] = [join(certDir, 'tls.crt'), join(certDir, 'tls.key')];
  if (known) {
    const paths = [certPath, keyPath, ...(clientCaFile === undefined ? [] : [clientCaFile])];
    const [cert, key, ca] = await Promise.all(paths.map((path) => readFile(path, 'utf8')));
    if (cert === known.cert && key === known.key && ca === known.ca) return known;
  }
  const parseCertificate = (pem: string): X509Certificate => new X509Certificate(pem);
  const cert = await readPem(certPath, 'certificate', parseCertificate);
  const key = await readPem(keyPath, 'private key', createPrivateKey);
  const ca =
    clientCaFile === undefined ? undefined : await readPem(clientCaFile, 'client CA certificate', parseCertificate);
  if (!cert.parsed.checkPrivateKey(key.parsed)) throw new Error(`${keyPath} is not the key of ${certPath}`);
  const certificates = { cert: cert.pem, key: key.pem, ca: ca?.pem, expiresAt: Date.parse(cert.parsed.validTo) };
  // The checks above read the first certificate alone; this finds a chain that is cut short.
  createSecureContext(certificates);
  return certificates;
}

/** Polls, because Kubernetes renews a mounted Secret by swapping a symlink, which file watchers miss. */
export function followCertificates(
  files: CertificateFiles,
  first: Certificates,
  log: Logger,
  use: (certificates: Certificates) => void,
): () => void {
  let current = first;
  let complaint: string | undefined;
  const check = async (): Promise<void> => {
    try {
      const next = await loadCertificates(files, current);
      complaint = undefined;
      if (next === current) return;
      use((current = next));
      log.info({ expires: new Date(next.expiresAt) }, 'serving a renewed certificate');
    } catch (error) {
      if (complaint !== messageOf(error)) log.warn(`keeping the last good certificate: ${messageOf(error)}`);
      complaint = messageOf(error);
    }
  };
  const timer = setInterval(() => void check(), CHECK_EVERY);
  return () => clearInterval(timer);
}
