import { Client } from '../../kube/client.ts';
import { Connection } from '../../kube/connection.ts';
import { VERSION } from '../../version.ts';
import type { Values } from './flags/flag.ts';
import type { connectionFlags } from './flags/targets.ts';

export function connect({ kubeconfig, context, namespace }: Values<typeof connectionFlags>): {
  client: Client;
  namespace: string;
} {
  const connection = new Connection({ path: kubeconfig, context, asKubectl: true });
  return {
    client: new Client(connection, { userAgent: `swell/${VERSION}` }),
    namespace: namespace ?? connection.namespace,
  };
}
