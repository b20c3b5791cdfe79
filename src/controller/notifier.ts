import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Notice } from '../core/model/names.ts';
import { workloadLabel, type WorkloadName } from '../core/model/workload.ts';
import { FairLimit } from '../lib/fair-queue.ts';

const MAX_QUEUED = { inNamespace: 1000, inAll: 5000 };
const TIMEOUT = 5000;
const ATTEMPTS = 4;
const FIRST_RETRY = 500;

export function notificationBody(url: URL, workload: WorkloadName, { message, milestone }: Notice, time: Date): object {
  const { kind, namespace, name } = workload;
  const sentence = `swell: rollout of ${workloadLabel(workload)} in ${namespace} ${milestone?.step ?? ''}. ${message}`;
  // Chat services take <...> for a mention or a link.
  const text = sentence.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  // Google Chat refuses a message with a field that it does not know.
  if (url.hostname === 'chat.googleapis.com') return { text };
  return { text, event: milestone?.step, kind, namespace, name, children: milestone?.children, message, time };
}

/** Posts rollout milestones in the background. The URL is a secret, so no log line or error shows it. */
export class Notifier {
  private readonly url: URL;
  private readonly headers: Record<string, string> = { 'content-type': 'application/json; charset=UTF-8' };
  private readonly log: Logger;
  private readonly onResult: (result: 'sent' | 'failed' | 'dropped') => void;
  // One at a time, so that "completed" never overtakes "started".
  private readonly limit = new FairLimit({ shared: () => 1, most: 1 });

  constructor(url: URL, log: Logger, onResult: (result: 'sent' | 'failed' | 'dropped') => void) {
    this.url = new URL(url);
    this.log = log;
    this.onResult = onResult;
    if (url.username) {
      this.headers.authorization = `Basic ${Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64')}`;
      this.url.username = this.url.password = '';
    }
  }

  send(workload: WorkloadName, notice: Notice): void {
    const { queue } = this.limit;
    if (queue.sizeOf(workload.namespace) >= MAX_QUEUED.inNamespace || queue.size >= MAX_QUEUED.inAll) {
      this.onResult('dropped');
      return;
    }
    const body = JSON.stringify(notificationBody(this.url, workload, notice, new Date()));
    void this.limit.run(workload.namespace, () => this.deliver(body));
  }

  flush(): Promise<void> {
    return this.limit.idle();
  }

  private async deliver(body: string): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const { url, headers } = this;
      const signal = AbortSignal.timeout(TIMEOUT);
      const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' }).catch(
        () => undefined,
      );
      await response?.body?.cancel().catch(() => undefined);
      if (response?.ok) {
        this.onResult('sent');
        return;
      }
      const worthRetrying = !response || response.status === 429 || response.status >= 500;
      if (!worthRetrying || attempt === ATTEMPTS) {
        this.log.warn(
          `dropping a notification: ${response ? `the receiver answered ${response.status}` : 'the receiver did not answer'}`,
        );
        this.onResult('failed');
        return;
      }
      const asked = Math.min(Number(response?.headers.get('retry-after')) || 0, 30) * 1000;
      await sleep(Math.max(asked, FIRST_RETRY * 2 ** (attempt - 1)));
    }
  }
}
