import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Cluster, User } from '@kubernetes/client-node';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { asObject, asStrings } from '../lib/json.ts';
import { listSome, quote } from '../lib/text.ts';
import type { ExecPlugin } from './exec-plugin.ts';
import { Entry, KubeconfigFiles } from './kubeconfig-file.ts';

export interface KubeconfigChoice {
  path?: string;
  context?: string;
  /** For the commands. The controller prefers its pod's account to ~/.kube/config, and has no terminal. */
  asKubectl?: boolean;
  /** Put before the path of the service account's files. */
  root?: string;
}

/** One cluster, and who to be there. */
export interface Access {
  /** Nothing for the pod's own cluster. */
  context?: string;
  server: URL;
  namespace: string;
  proxyUrl?: string;
  /** The client library, with this cluster and user alone. It loads certificates and tokens. */
  library: KubeConfig;
  plugin?: ExecPlugin;
  impersonation: Record<string, string[]>;
}

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

function isInPod(root = ''): boolean {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  return Boolean(host && port) && existsSync(`${root}${ACCOUNT}/token`);
}

function podNamespace({ asKubectl, root = '' }: KubeconfigChoice): string {
  const file = `${root}${ACCOUNT}/namespace`;
  if (asKubectl && process.env.POD_NAMESPACE) return process.env.POD_NAMESPACE;
  return (existsSync(file) && readFileSync(file, 'utf8').trim()) || 'default';
}

export function podAccess(choice: KubeconfigChoice): Access {
  const library = new KubeConfig();
  library.loadFromCluster(choice.root);
  const server = new URL(library.getCurrentCluster()?.server ?? '');
  return { server, namespace: podNamespace(choice), library, impersonation: {} };
}

function serverOf(cluster: Entry): URL | undefined {
  const server = cluster.text('server')?.trim();
  // With no scheme, kubectl speaks plain HTTP.
  const url = server && (server.includes('://') ? server : `http://${server}`);
  return url && /^https?:/i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
}

function libraryCluster(cluster: Entry): Cluster {
  return {
    name: 'chosen',
    // The library only looks at the scheme, and refuses plain HTTP, which `kubectl proxy` speaks.
    server: 'https://',
    caData: cluster.text('certificate-authority-data'),
    caFile: cluster.path('certificate-authority'),
    skipTLSVerify: cluster.fields['insecure-skip-tls-verify'] === true,
    tlsServerName: cluster.text('tls-server-name'),
  };
}

function libraryUser(user: Entry): User {
  const token = user.text('token');
  const file = user.path('tokenFile') ?? user.path('token-file');
  // The file wins, since it may rotate. The library reads it again if it is named as the in-cluster one is.
  const tokenFile = file && (!token || existsSync(file)) ? file : undefined;
  return {
    name: 'chosen',
    token: tokenFile ? undefined : token,
    authProvider: tokenFile ? { name: 'tokenFile', config: { tokenFile } } : user.fields['auth-provider'],
    certData: user.text('client-certificate-data'),
    certFile: user.path('client-certificate'),
    keyData: user.text('client-key-data'),
    keyFile: user.path('client-key'),
    username: user.text('username'),
    password: user.text('password') ?? '',
  };
}

function impersonationOf(user: Entry): Record<string, string[]> {
  const extra = Object.entries(asObject(user.fields['as-user-extra']) ?? {});
  const escape = (key: string): string =>
    encodeURIComponent(key).replace(/[()]/g, (bracket) => `%${bracket.charCodeAt(0).toString(16)}`);
  const headers = Object.entries({
    'impersonate-user': asStrings([user.text('as')]),
    'impersonate-uid': asStrings([user.text('as-uid')]),
    'impersonate-group': asStrings([user.fields['as-groups']].flat()),
    ...Object.fromEntries(extra.map(([key, values]) => [`impersonate-extra-${escape(key)}`, asStrings(values)])),
  }).filter(([, values]) => values.length > 0);
  // To go on would be to act with more rights than were asked for.
  if (headers.length > 0 && !user.text('as'))
    throw new Error(`the kubeconfig ${user.file} has as-groups, as-uid or as-user-extra without a user: add "as"`);
  // Node writes a header as Latin-1, and the API server reads it as UTF-8.
  return Object.fromEntries(
    headers.map(([name, values]) => [name, values.map((value) => Buffer.from(value).toString('latin1'))]),
  );
}

function contextAccess(files: KubeconfigFiles, name: string, where: string, choice: KubeconfigChoice): Access {
  const contexts = files.all('context');
  const context = contexts.get(name);
  if (!context) {
    const known = listSome([...contexts.keys()].map(quote));
    const step = known ? `pass --context with one of ${known}` : 'check --kubeconfig and KUBECONFIG';
    throw new Error(`${where} has no context ${quote(name)}: ${step}`);
  }
  const cluster = files.all('cluster').get(context.text('cluster') ?? '');
  const server = cluster && serverOf(cluster);
  if (!server) {
    const step = 'set one with kubectl config set-cluster';
    throw new Error(`${where} has no cluster with a server URL for the context ${quote(name)}: ${step}`);
  }
  const named = files.all('user').get(context.text('user') ?? '') ?? new Entry({}, context.file);
  const chosenCluster = libraryCluster(cluster);
  // kubectl sends no credentials in the clear. The controller does for a cluster that is marked as insecure.
  const mayAuthenticate = server.protocol === 'https:' || (!choice.asKubectl && chosenCluster.skipTLSVerify);
  const user = libraryUser(mayAuthenticate ? named : new Entry({}, named.file));
  const library = new KubeConfig();
  library.loadFromClusterAndUser(chosenCluster, user);
  const hasOwn = [user.token, user.authProvider, user.username, user.certData, user.certFile].some(Boolean);
  const exec = mayAuthenticate && !hasOwn && asObject(named.fields.exec);
  return {
    context: name,
    server,
    namespace:
      context.text('namespace')?.trim() ??
      (choice.asKubectl && isInPod(choice.root) ? podNamespace(choice) : 'default'),
    proxyUrl: cluster.text('proxy-url'),
    library,
    plugin: exec ? { exec: new Entry(exec, named.file), cluster, attended: choice.asKubectl ?? false } : undefined,
    impersonation: impersonationOf(named),
  };
}

export function loadKubeconfig(choice: KubeconfigChoice): Access {
  const { path, asKubectl } = choice;
  const listed = path ? [path] : (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  if (!asKubectl && listed.length === 0 && process.env.KUBERNETES_SERVICE_HOST) return podAccess(choice);
  const sought = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const existing = path ? sought : sought.filter((file) => existsSync(file));
  const files = new KubeconfigFiles(existing);
  // As in kubectl, an empty --context is none.
  const name = [choice.context, files.currentContext].find(Boolean);
  if (!name && asKubectl && isInPod(choice.root)) return podAccess(choice);
  if (existing.length === 0)
    throw new Error(`no kubeconfig found at ${sought.join(delimiter)}: pass --kubeconfig, or set KUBECONFIG`);
  const where = `the kubeconfig ${existing.join(delimiter)}`;
  if (!name && files.all('context').size === 0)
    throw new Error(`${where} has no current context, nor any other: check --kubeconfig and KUBECONFIG`);
  if (!name) throw new Error(`${where} has no current context: choose one with kubectl config use-context`);
  return contextAccess(files, name, where, choice);
}
