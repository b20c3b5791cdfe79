import http, { type Agent, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { unescape } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { agentFor, bareHost } from '../../kube/proxy.ts';
import { FairLimit } from '../../lib/fair-queue.ts';
import { messageOf } from '../../lib/text.ts';
import type { Address } from './addresses.ts';
import { bodyOf, type Notification } from './bodies.ts';

export type OnResult = (result: 'sent' | 'failed' | 'dropped') => void;

const MAX_QUEUED = { inNamespace: 1000, inAll: 5000 };
const TIMEOUT = 5000;
const ATTEMPTS = 4;
const FIRST_RETRY = 500;

/** Posts to one address in the background. The URL is a secret, so no log line or error shows it. */
export class Receiver {
  private readonly address: Address;
  private readonly url: URL;
  private readonly headers: Record<string, string>;
  private agent?: Promise<Agent>;
  private readonly log: Logger;
  private readonly onResult: OnResult;
  // One at a time, so that "completed" never overtakes "started".
  private readonly limit = new FairLimit({ shared: () => 1, most: 1 });

  constructor(address: Address, log: Logger, onResult: OnResult) {
    const { url, format } = address;
    this.address = address;
    this.headers = {
      'content-type': `${format === 'text' ? 'text/plain' : 'application/json'}; charset=UTF-8`,
      'user-agent': 'swell',
    };
    this.url = new URL(url);
    this.log = log;
    this.onResult = onResult;
    if (url.username) {
      this.headers.authorization = `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`;
      this.url.username = this.url.password = '';
    }
  }

  send(notification: Notification): void {
    const { workload, notice } = notification;
    const { format, prefix, skipsCompletions } = this.address;
    if (skipsCompletions && notice.milestone?.step === 'completed') return;
    const { queue } = this.limit;
    if (queue.sizeOf(workload.namespace) >= MAX_QUEUED.inNamespace || queue.size >= MAX_QUEUED.inAll) {
      this.onResult('dropped');
      return;
    }
    const body = bodyOf(format, { ...notification, prefix });
    void this.limit.run(workload.namespace, () => this.deliver(typeof body === 'string' ? body : JSON.stringify(body)));
  }

  flush(): Promise<void> {
    return this.limit.idle();
  }

  /** Only the head of the answer is read, and a redirect is not followed. */
  private async post(body: string): Promise<IncomingMessage> {
    const agent = await (this.agent ??= agentFor(this.url, {}, this.address.proxy));
    const options = { method: 'POST', headers: this.headers, agent, signal: AbortSignal.timeout(TIMEOUT) };
    return new Promise((resolve, reject) => {
      const request = (this.url.protocol === 'https:' ? https : http).request(this.url, options);
      // A request that still waits for a proxy would report the timeout only once it had a socket.
      options.signal.addEventListener('abort', () => reject(new Error(`it was silent for ${TIMEOUT / 1000}s`)));
      request.on('response', (response) => resolve(response.destroy()));
      request.on('error', reject).end(body);
    });
  }

  private async deliver(body: string): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const answer = await this.post(body).then(
        ({ statusCode = 0, headers }) => ({
          status: statusCode,
          wait: headers['retry-after'],
          problem: `answered ${statusCode}`,
        }),
        (error: unknown) => ({ status: 0, wait: undefined, problem: `did not answer: ${this.causeOf(error)}` }),
      );
      if (answer.status >= 200 && answer.status < 300) {
        this.onResult('sent');
        return;
      }
      const worthRetrying = answer.status === 0 || answer.status === 429 || answer.status >= 500;
      if (!worthRetrying || attempt === ATTEMPTS) {
        this.log.warn(`dropping a notification: the receiver ${answer.problem}`);
        this.onResult('failed');
        return;
      }
      const asked = Math.min(Number(answer.wait) || 0, 30) * 1000;
      await sleep(Math.max(asked, FIRST_RETRY * 2 ** (attempt - 1)));
    }
  }

  /** With some services, even the host is secret. */
  private causeOf(error: unknown): string {
    const cause = (error as NodeJS.ErrnoException).code ?? messageOf(error);
    return cause.replaceAll(bareHost(this.url), 'its host');
  }
}
