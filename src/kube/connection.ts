import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { messageOf } from '../lib/text.ts';
import type { PluginCredential } from './exec-plugin.ts';
import { loadKubeconfig, podAccess, type Access, type KubeconfigChoice } from './kubeconfig.ts';
import { agentFor } from './proxy.ts';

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
  private readonly loadAgain: () => Access;
  private access: Access | undefined;
  private issued?: PluginCredential;
  private pool?: { agent: Agent; identity: string };
  /** With no time while they are on their way, which at a plugin's prompt may take minutes. */
  private current?: { credentials: Promise<Credentials>; at?: number };

  constructor(choice: KubeconfigChoice) {
    this.access = loadKubeconfig(choice);
    const { context, server, namespace } = this.access;
    // Someone may switch the file's current context while swell runs; swell stays where it is.
    this.loadAgain = () => (context ? loadKubeconfig({ ...choice, context }) : podAccess(choice));
    this.server = server;
    this.namespace = namespace;
  }

  credentials(): Promise<Credentials> {
    const at = this.current?.at;
    const isOld = at !== undefined && (performance.now() - at > REFRESH_AFTER || this.hasExpired());
    if (!this.current || isOld) {
      const current: typeof this.current = { credentials: this.authenticate() };
      this.current = current;
      current.credentials.then(
        () => (current.at = performance.now()),
        () => (this.current = undefined),
      );
    }
    return this.current.credentials;
  }

  /** After a 401: the token on disk, or a plugin's next one, may be newer than the one that was kept. */
  reload(): void {
    // Requests that were refused together share one new login.
    if (this.current && this.current.at === undefined) return;
    this.access = this.issued = this.current = undefined;
  }

  /** When one connection has gone silent, the idle ones beside it probably have too. */
  dropIdleSockets(): void {
    for (const sockets of Object.values(this.pool?.agent.freeSockets ?? {}))
      sockets?.forEach((socket) => socket.destroy());
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private hasExpired(): boolean {
    return Date.now() > (this.issued?.expires ?? Infinity);
  }

  private async authenticate(): Promise<Credentials> {
    const { library, plugin, impersonation, proxyUrl } = (this.access ??= this.loadAgain());
    const options: RequestOptions = {};
    try {
      await library.applyToHTTPSOptions(options);
      if (plugin && (!this.issued || this.hasExpired()))
        this.issued = await (await import('./exec-plugin.ts')).runPlugin(plugin);
    } catch (error) {
      throw unusable(error);
    }
    const { ca, cert = this.issued?.cert, key = this.issued?.key, servername, rejectUnauthorized = true } = options;
    const identity = JSON.stringify([ca, cert, key, proxyUrl]);
    if (identity !== this.pool?.identity) {
      const agentOptions = {
        keepAlive: true,
        // With no room to buffer in, pausing an answer really stops its socket from being read.
        highWaterMark: 1,
        // Given one by one, the certificates would be part of the key under which the agent pools sockets.
        secureContext: secureContextOf({ ca, cert, key }),
        ...(servername && { servername }),
        ...(!rejectUnauthorized && { rejectUnauthorized }),
      };
      const agent = await agentFor(this.server, agentOptions, proxyUrl);
      this.dropIdleSockets();
      this.pool = { agent, identity };
    }
    const given = Object.entries(options.headers ?? {}).map(([name, value]) => [name, String(value).trim()] as const);
    const headers = {
      ...Object.fromEntries(given),
      ...(this.issued?.token && { authorization: `Bearer ${this.issued.token.trim()}` }),
      ...impersonation,
    };
    return { agent: this.pool.agent, headers, auth: options.auth };
  }
}

function unusable(error: unknown, step = ''): Error {
  const cause = messageOf(error).split('\n')[0] ?? '';
  return new Error(`cannot use the kubeconfig's credentials: ${cause}${step}`, { cause: error });
}

function secureContextOf(options: SecureContextOptions): SecureContext {
  try {
    return createSecureContext(options);
  } catch (error) {
    throw unusable(error, ': check that the client certificate and its key are PEM, and a pair');
  }
}
