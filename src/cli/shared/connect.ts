import { Client } from '../../kube/client.ts';
import { Connection } from '../../kube/connection.ts';
import { VERSION } from '../../version.ts';
import { namespaceName } from './flags/decision.ts';
import { optional, text, toggle, type Values } from './flags/flag.ts';
import { kubeconfigFlag } from './flags/cluster.ts';

export const connectionFlags = {
  namespace: { ...optional('name', "default: the context's namespace", namespaceName), short: 'n' },
  context: text('name', 'the kubeconfig context to use'),
  kubeconfig: kubeconfigFlag,
};

export const selectionFlags = {
  'all-namespaces': { ...toggle('look in every namespace'), short: 'A' },
  selector: { ...text('selector', 'only workloads with these labels'), short: 'l' },
};

export interface Session {
  client: Client;
  namespace: string;
}

export function connect({ kubeconfig, context, namespace }: Values<typeof connectionFlags>): Session {
  const connection = new Connection({ path: kubeconfig, context });
  return {
    client: new Client(connection, { userAgent: `swell/${VERSION}` }),
    namespace: namespace ?? connection.namespace,
  };
}
