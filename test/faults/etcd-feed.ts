import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { base64 } from '../fixtures/manifests.ts';
import type { Judge } from './judge.ts';

const judged = /^\/registry\/(configmap|secret|pod|deployment|statefulset|daemonset)s\/([^/]+)\/(.+)$/;

/** Shows the judge every write, straight from etcd, which unlike the API server never restarts and skips nothing. */
export async function feedFromEtcd(etcd: string, namespace: string, judge: Judge) {
  const watch = request(`${etcd}/v3/watch`, { method: 'POST' });
  watch.end(JSON.stringify({ create_request: { key: base64('/registry/'), range_end: base64('/registry0') } }));
  const [response] = await once(watch, 'response');
  const lines = createInterface({ input: response });
  lines.on('error', () => undefined);
  lines.on('line', (line) => {
    const { result } = JSON.parse(line);
    if (!result || result.canceled) judge.offences.push(`the judge has lost its feed: ${line}`);
    for (const { type, kv } of result?.events ?? []) {
      const [, kind = '', where, name = ''] = judged.exec(Buffer.from(kv.key, 'base64').toString()) ?? [];
      judge.revision = Number(kv.mod_revision);
      if (where !== namespace) continue;
      judge.see(
        kind,
        name,
        type === 'DELETE' ? undefined : JSON.parse(Buffer.from(kv.value, 'base64').toString()),
        judge.revision,
      );
    }
  });
  return () => watch.on('error', () => undefined).destroy();
}
