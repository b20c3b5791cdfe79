// Writes development certificates beside this file: npm run certs [-- HOST...]
import { fileURLToPath } from 'node:url';
import { issue, makeAuthority, writeCertDir } from './certificates.ts';

const folder = fileURLToPath(new URL('.', import.meta.url));
const hosts = ['127.0.0.1', 'localhost', ...process.argv.slice(2)];
const ca = await makeAuthority();
writeCertDir(folder, ca, await issue(ca, hosts));
console.log(`Wrote ca.crt, tls.crt and tls.key for ${hosts.join(', ')} to ${folder}`);
