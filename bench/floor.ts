// The least that any controller has to do: watch the children, and patch the readers that an annotation names.
import { readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { Api, pathTo } from '../scripts/control-plane/api.ts';

const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG ?? '', 'utf8'));
const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
const api = new Api({ server, ca: Buffer.from(ca, 'base64').toString(), token: users[0].user.token });
const limit = pLimit(16);

for (const kind of ['ConfigMap', 'Secret']) {
  await api.follow(pathTo(kind), (type, { metadata: { namespace, annotations, resourceVersion } }) => {
    if (type !== 'MODIFIED') return;
    const patch = { spec: { template: { metadata: { annotations: { floor: resourceVersion } } } } };
    for (const name of annotations?.readers?.split(',') ?? [])
      void limit(() => api.call('PATCH', pathTo('Deployment', namespace, name), patch));
  });
}
