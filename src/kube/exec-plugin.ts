// The client library's ExecAuth is not used. It sets no KUBERNETES_EXEC_INFO, gives a plugin no terminal to prompt on,
// and lets JSON.parse quote the plugin's output, which is the credential, in its error.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { sep } from 'node:path';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { asObject, asObjects, asString, parseJsonObject } from '../lib/json.ts';
import { messageOf } from '../lib/text.ts';
import { Entry } from './kubeconfig-file.ts';

export interface ExecPlugin {
  exec: Entry;
  cluster: Entry;
  /** A person may be there, to read what the plugin says and to answer it. */
  attended: boolean;
}

export interface PluginCredential {
  token?: string;
  cert?: string;
  key?: string;
  /** On the wall clock. One that names no time lasts until the API server refuses it. */
  expires: number;
}

function clusterInfo(cluster: Entry): object {
  const caFile = cluster.path('certificate-authority');
  const extension = asObjects(cluster.fields.extensions).find(
    ({ name }) => name === 'client.authentication.k8s.io/exec',
  );
  return {
    server: cluster.text('server'),
    'tls-server-name': cluster.text('tls-server-name'),
    'insecure-skip-tls-verify': cluster.fields['insecure-skip-tls-verify'] === true || undefined,
    'certificate-authority-data':
      cluster.text('certificate-authority-data') ?? (caFile && readFileSync(caFile, 'base64')),
    'proxy-url': cluster.text('proxy-url'),
    'disable-compression': cluster.fields['disable-compression'] === true || undefined,
    config: extension?.extension ?? null,
  };
}

function environmentFor({ exec, cluster }: ExecPlugin, interactive: boolean): NodeJS.ProcessEnv {
  const env = { ...process.env };
  for (const variable of asObjects(exec.fields.env).map((fields) => new Entry(fields, exec.file)))
    env[variable.text('name') ?? ''] = variable.text('value') ?? '';
  const spec = { cluster: exec.fields.provideClusterInfo === true ? clusterInfo(cluster) : undefined, interactive };
  const info = { kind: 'ExecCredential', apiVersion: exec.text('apiVersion'), spec };
  return { ...env, KUBERNETES_EXEC_INFO: JSON.stringify(info) };
}

/** Runs a credential plugin as client-go does. No error shows its standard output, which is the credential. */
export async function runPlugin(plugin: ExecPlugin): Promise<PluginCredential> {
  const { exec, attended } = plugin;
  // A bare name is looked up on PATH.
  const command = exec.text('command')?.includes(sep) ? exec.path('command') : exec.text('command');
  if (!command) throw new Error(`the exec plugin has no command: add one in ${exec.file}`);
  const mode = exec.text('interactiveMode');
  const interactive = attended && mode !== 'Never' && isatty(0);
  if (mode === 'Always' && !interactive)
    throw new Error(
      `the plugin ${command} needs a terminal on standard input: run in one, or change its interactiveMode`,
    );

  const child = spawn(command, Array.isArray(exec.fields.args) ? exec.fields.args.map(String) : [], {
    env: environmentFor(plugin, interactive),
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', attended ? 'inherit' : 'pipe'],
  });
  const [output, complaint] = await Promise.all([
    child.stdout ? text(child.stdout) : '',
    child.stderr ? text(child.stderr) : '',
    once(child, 'close'),
  ]).catch((error: unknown) => {
    const hint = exec.text('installHint')?.trim().replace(/\s+/g, ' ') ?? `install it, or correct ${exec.file}`;
    const absent = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new Error(
      `the plugin ${command} ${absent ? `was not found: ${hint}` : `did not start: ${messageOf(error)}`}`,
    );
  });
  if (child.exitCode !== 0) {
    const ending = child.signalCode ?? `exit code ${child.exitCode ?? 0}`;
    throw new Error(
      `the plugin ${command} failed with ${ending}: ${complaint.trim() || 'log in again, or run it yourself to see why'}`,
    );
  }

  const status = asObject(parseJsonObject(output)?.status) ?? {};
  const [token, cert, key] = [status.token, status.clientCertificateData, status.clientKeyData].map(asString);
  if (!token && !(cert && key))
    throw new Error(`the plugin ${command} printed no ExecCredential with a token or a certificate: check its args`);
  return { token, cert, key, expires: Date.parse(asString(status.expirationTimestamp) ?? '') || Infinity };
}
