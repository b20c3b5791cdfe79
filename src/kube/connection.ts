import type { OutgoingHttpHeaders } from 'node:http';
import type { Agent, RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import type { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../lib/text.ts';
import { loadKubeconfig, type KubeconfigChoice } from './kubeconfig.ts';

export interface Credentials {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

const REFRESH_AFTER = 30_000;

/** The way to one API server: its address, a pool of kept-alive sockets, and credentials that may rotate. */
export class Connection {
  readonly server: URL;
  /** The namespace of the current context, or of the pod. */
  readonly namespace: string;
  private readonly choice: KubeconfigChoice;
  private config: KubeConfig | undefined;
  private pool?: { agent: Agent; identity: string };
  private current?: { credentials: Promise<Credentials>; at: number };

  constructor(choice: KubeconfigChoice) {
    const config = loadKubeconfig(choice);
    this.config = config;
    // Someone may switch the file's current context while swell runs; swell stays where it is.
    this.choice = { ...choice, context: config.currentContext };
    this.server = new URL(config.getCurrentCluster()?.server ?? '');
    this.namespace = config.getContextObject(config.currentContext)?.namespace?.trim() ?? 'default';
  }

  credentials(): Promise<Credentials> {
    if (!this.current || performance.now() - this.current.at > REFRESH_AFTER) {
      const credentials = this.authenticate();
      this.current = { credentials, at: performance.now() };
      credentials.catch(() => (this.current = undefined));
    }
    return this.current.credentials;
  }

  /** After a 401: the token on disk may be newer than the one that the library has kept. */
  reload(): void {
    this.config = undefined;
    this.current = undefined;
  }

  /** When one connection has gone silent, the idle ones beside it probably have too. */
  dropIdleSockets(): void {
    for (const sockets of Object.values(this.pool?.agent.freeSockets ?? {}))
      sockets?.forEach((socket) => socket.destroy());
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private async authenticate(): Promise<Credentials> {
    const options: RequestOptions = {};
    try {
      await (this.config ??= loadKubeconfig(this.choice)).applyToHTTPSOptions(options);
      const identity = JSON.stringify([options.ca, options.cert, options.key]);
      if (identity !== this.pool?.identity) {
        // The library's agent knows about proxies, but it makes a new one, and so a new handshake, for each call.
        const agent = Object.assign(options.agent as Agent, { keepAlive: true });
        const { ca, cert, key } = options;
        const secureContext = createSecureContext({ ca, cert, key });
        // With no room to buffer in, pausing an answer really stops its socket from being read.
        Object.assign(agent.options, { keepAlive: true, highWaterMark: 1, secureContext });
        // The context has these now. Left here, they would be part of the key under which the agent pools sockets.
        Object.assign(agent.options, { ca: undefined, cert: undefined, key: undefined });
        this.dropIdleSockets();
        this.pool = { agent, identity };
      }
    } catch (error) {
      throw new Error(`cannot use the kubeconfig's credentials: ${messageOf(error).split('\n')[0] ?? ''}`, {
        cause: error,
      });
    }
    const headers = Object.entries(options.headers ?? {}).map(([name, value]) => [name, String(value).trim()] as const);
    return { agent: this.pool.agent, headers: Object.fromEntries(headers), auth: options.auth };
  }
}
