import { randomUUID } from 'node:crypto';
import { chmodSync, copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { issue, makeAuthority, writeCertDir } from '../../certs/certificates.ts';
import type { Access } from '../control-plane/api.ts';
import { writeKubeconfig } from '../control-plane/control-plane.ts';
import { execute, succeed, temporaryFolder, until } from '../control-plane/processes.ts';
import { programPath } from '../control-plane/programs.ts';
import { SWELL } from '../control-plane/swell-process.ts';
import {
  API_PORT,
  API_SERVICE_ADDRESS,
  CREDENTIALS,
  files,
  NODE_ADDRESS,
  POD_PREFIX,
  programs,
  SERVICE_RANGE,
} from './configuration.ts';
import { startSandbox } from './sandbox.ts';

/** What a process in the cluster's network needs to use it. */
export interface Cluster extends Access {
  kubeconfig: string;
  /** The node's root folder, as the machine sees it. The logs are in `var/log`. */
  root: string;
}

export interface RunningCluster {
  root: string;
  /** A script that runs its arguments in the cluster's network, with `KUBECONFIG`, `kubectl`, `helm` and `swell`. */
  enter: string;
  /** Gives the node the images of a docker-archive. */
  load: (archive: string) => Promise<void>;
  assertHealthy: () => void;
}

/** The cluster that this process was started in. */
export function enteredCluster(): Cluster {
  const cluster = process.env.SWELL_TEST_CLUSTER;
  if (!cluster) throw new Error('This needs a cluster with a real node: npm run test:node -- FILE');
  return JSON.parse(cluster);
}

async function layOut(root: string): Promise<Cluster> {
  for (const folder of ['opt/bin', 'var/log']) mkdirSync(join(root, folder), { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  // Copies, because the node's user may not be allowed into the folder where they are installed.
  for (const name of Object.keys(programs)) copyFileSync(programPath('kubernetes', name), join(root, 'opt/bin', name));

  const credentials = join(root, CREDENTIALS);
  const authority = await makeAuthority();
  writeCertDir(credentials, authority, await issue(authority, [NODE_ADDRESS, API_SERVICE_ADDRESS]));
  const access = { server: `https://${NODE_ADDRESS}:${API_PORT}`, ca: authority.cert, token: randomUUID() };
  writeFileSync(join(credentials, 'tokens.csv'), `${access.token},admin,admin,system:masters\n`);
  return { ...access, root, kubeconfig: writeKubeconfig(join(credentials, 'kubeconfig'), access) };
}

function writeEnterScript(folder: string, cluster: Cluster, pid: number): string {
  const [bin, scratch, script] = [join(folder, 'bin'), join(folder, 'tmp'), join(folder, 'enter')];
  for (const path of [bin, scratch]) mkdirSync(path);
  const quote = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;
  const writeScript = (path: string, ...lines: string[]): void =>
    writeFileSync(path, ['#!/bin/sh', ...lines, ''].join('\n'), { mode: 0o700 });
  symlinkSync(programPath('kubernetes', 'kubectl'), join(bin, 'kubectl'));
  symlinkSync(programPath('helm4', 'helm'), join(bin, 'helm'));
  writeScript(join(bin, 'swell'), `exec ${quote(process.execPath)} ${quote(SWELL)} "$@"`);
  const variables = {
    SWELL_TEST_CLUSTER: JSON.stringify(cluster),
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: scratch,
    KUBERC: 'off',
    // What a killed command leaves there goes with the cluster.
    TMPDIR: scratch,
  };
  writeScript(
    script,
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${quote(value)}`),
    `export PATH=${quote(bin)}:"$PATH"`,
    // Among the node's processes, the command and all that it starts end with the node.
    `exec nsenter --target=${pid} --net --pid "$@"`,
  );
  return script;
}

/** One node with a real control plane, kubelet, containerd and kube-proxy. It lasts until this process exits. */
export async function startCluster(): Promise<RunningCluster> {
  const folder = temporaryFolder();
  const root = join(folder, 'node');
  const cluster = await layOut(root);
  // Containers run as any user, and their files lie below this folder.
  chmodSync(root, 0o755);
  const { pid, start, assertHealthy } = await startSandbox(root, `${NODE_ADDRESS}/${POD_PREFIX}`, SERVICE_RANGE);
  const enter = writeEnterScript(folder, cluster, pid);
  const kubectlSucceeds = (what: string, ...args: string[]): Promise<unknown> =>
    until(
      what,
      async () => {
        assertHealthy();
        return (await execute(enter, ['kubectl', ...args])).status === 0;
      },
      180,
      500,
    );

  start('containerd', []);
  const { etcd, 'kube-apiserver': apiServer, ...clients } = programs;
  start('etcd', etcd);
  start('kube-apiserver', apiServer);
  await kubectlSucceeds('the API server', 'get', '--raw=/readyz');
  for (const [program, args] of Object.entries(clients)) start(program, args);
  await kubectlSucceeds('the node', 'wait', '--for=condition=Ready', '--timeout=5s', 'node/node');
  await kubectlSucceeds('the controller manager', 'get', 'serviceaccount/default');

  return {
    root,
    enter,
    assertHealthy,
    load: async (archive) => {
      const inNode = [`--target=${pid}`, '--user', '--mount', '--pid', '--net'];
      const command = ['ctr', '--namespace=k8s.io', 'images', 'import', '-'];
      await succeed(execute('nsenter', [...inNode, ...command], { input: readFileSync(archive) }));
    },
  };
}
