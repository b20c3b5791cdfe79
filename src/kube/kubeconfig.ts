import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse } from 'yaml';
import { messageOf } from '../lib/text.ts';

export interface KubeconfigChoice {
  path?: string;
  context?: string;
}

interface RawKubeconfig {
  users?: { name?: string; user?: { tokenFile?: string } }[] | null;
}

function loadFile(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = readFileSync(path, 'utf8');
    if (text.trim() === '') return config;
    config.loadFromFile(path);
    const raw = parse(text, { logLevel: 'error' }) as RawKubeconfig;
    // The library skips `tokenFile`, but re-reads a token that is named as it names the in-cluster one.
    config.users = config.users.map((user) => {
      const tokenFile = raw.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      if (!tokenFile) return user;
      return { ...user, authProvider: { name: 'tokenFile', config: { tokenFile: resolve(dirname(path), tokenFile) } } };
    });
    return config;
  } catch (error) {
    // The lines after the first quote the file, credentials and all.
    // eslint-disable-next-line preserve-caught-error -- and so would the cause
    throw new Error(`cannot read the kubeconfig ${path}: ${messageOf(error).split('\n')[0] ?? ''}`);
  }
}

function findFiles(path: string | undefined): string[] | 'in-cluster' {
  if (path) return [path];
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const existing = listed.filter((file) => existsSync(file));
  if (listed.length > 0) return existing.length > 0 ? existing : listed;
  if (process.env.KUBERNETES_SERVICE_HOST) return 'in-cluster';
  const home = join(homedir(), '.kube', 'config');
  if (existsSync(home)) return [home];
  throw new Error('no kubeconfig found: pass --kubeconfig, set KUBECONFIG, or run in a pod');
}

export function loadKubeconfig({ path, context }: KubeconfigChoice): KubeConfig {
  const config = new KubeConfig();
  const files = findFiles(path);
  if (files === 'in-cluster') {
    config.loadFromCluster();
    return config;
  }
  // As in kubectl, the first file to define a name wins. The library's own merge refuses a repeated name.
  const parts = files.map(loadFile);
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: context ?? parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  const where = `the kubeconfig ${files.join(delimiter)}`;
  if (!config.currentContext) throw new Error(`${where} has no current context`);
  if (!config.getContextObject(config.currentContext))
    throw new Error(`${where} has no context "${config.currentContext}"`);
  if (!/^https?:\/\/./.test(config.getCurrentCluster()?.server ?? '')) {
    throw new Error(`${where} has no cluster with a server URL for the context "${config.currentContext}"`);
  }
  return config;
}
