import { once } from 'node:events';
import { request, type ClientRequest } from 'node:http';
import { createInterface } from 'node:readline';
import { until } from '../../scripts/control-plane/processes.ts';
import { base64, RECORD } from '../fixtures/manifests.ts';
import type { Judge } from './judge.ts';
import { PINNED_PREFIX } from './workloads.ts';

const judged =
  /^\/registry\/(configmap|secret|pod|deployment|statefulset|daemonset|replicaset|controllerrevision)s\/([^/]+)\/(.+)$/;
// The judge keeps every version, so what it must not or need not read is dropped here.
const unread = new Set([RECORD, 'swell/rollout', 'swell/revisions', 'managedFields', 'ownerReferences', 'tolerations']);

/** Shows the judge every write, straight from etcd, which unlike the API server skips nothing. */
export class EtcdFeed {
  /** Set if the judge has missed writes. */
  failure?: string;
  private watch?: ClientRequest;
  private closed: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly etcd: string,
    private readonly namespace: string,
    private readonly judge: Judge,
  ) {}

  async start(revision?: number) {
    const range = { key: base64('/registry/'), range_end: base64('/registry0'), start_revision: revision };
    const watch = request(`${this.etcd}/v3/watch`, { method: 'POST', agent: false }).on('error', () => undefined);
    this.watch = watch.end(JSON.stringify({ create_request: range }));
    this.closed = new Promise((resolve) => watch.on('close', resolve));
    const [response] = await once(watch, 'response');
    if (response.statusCode !== 200) throw new Error(`etcd has answered ${response.statusCode}`);
    createInterface({ input: response })
      .on('error', () => undefined)
      .on('line', (line) => this.see(line));
    return this;
  }

  /** Waits for etcd to go down, and carries on from the revision that it comes back with. */
  async followRestore(revision: number) {
    await this.closed;
    this.judge.rewind(revision);
    await until('etcd', () => this.start(revision + 1).catch(() => undefined));
  }

  stop() {
    this.watch?.destroy();
  }

  private see(line: string) {
    const { history } = this.judge;
    const { result } = JSON.parse(line);
    if (!result || result.canceled) this.failure = `the judge has lost its feed: ${line}`;
    for (const { type, kv } of result?.events ?? []) {
      const [, kind = '', where, name = ''] = judged.exec(Buffer.from(kv.key, 'base64').toString()) ?? [];
      history.revision = Number(kv.mod_revision);
      if (where !== this.namespace) continue;
      const text = type === 'DELETE' ? undefined : Buffer.from(kv.value, 'base64').toString();
      // Of revisions, only those that may name a snapshot matter.
      if (/^(replicaset|controllerrevision)$/.test(kind) && !name.startsWith(PINNED_PREFIX)) continue;
      const object = text && JSON.parse(text, (key, value) => (unread.has(key) ? undefined : value));
      history.add(kind, name, { revision: history.revision, at: Date.now(), object });
    }
  }
}
