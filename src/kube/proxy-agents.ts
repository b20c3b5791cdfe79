import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect as connectPlain, isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { connect as connectSecure } from 'node:tls';
import { messageOf } from '../lib/text.ts';
import { bareHost, portOf, type Proxy } from './proxy.ts';

// A request's own timeout starts only once it has a socket.
const TIMEOUT = 10_000;

type Connected = (error: Error | null, socket?: Socket) => void;

/** The methods of an agent that Node calls, and that its typings leave out. */
interface AgentHooks {
  createConnection: (options: https.AgentOptions, done?: Connected) => Socket | undefined;
  addRequest: (request: ClientRequest, options: object) => void;
}

function authorization({ username, password }: URL): Record<string, string> {
  const pair = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return username || password ? { 'proxy-authorization': `Basic ${pair}` } : {};
}

/** An HTTPS proxy is checked against the system's authorities, and never sees the cluster's client certificate. */
async function dial(proxy: URL, signal: AbortSignal): Promise<Socket> {
  const [host, port] = [bareHost(proxy), portOf(proxy)];
  const secure = proxy.protocol === 'https:';
  const socket = secure ? connectSecure({ host, port, servername: isIP(host) ? '' : host }) : connectPlain(port, host);
  await once(socket, secure ? 'secureConnect' : 'connect', { signal }).catch((error: unknown) => {
    socket.destroy();
    throw error;
  });
  return socket.setNoDelay();
}

async function tunnel(proxy: URL, target: URL, signal: AbortSignal): Promise<Socket> {
  const socket = await dial(proxy, signal);
  const path = `${target.hostname}:${portOf(target)}`;
  const headers = { host: path, connection: 'keep-alive', ...authorization(proxy) };
  const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
  try {
    const [{ statusCode = 0 }] = (await once(request, 'connect', { signal })) as [IncomingMessage];
    if (statusCode === 200) return socket;
    throw new Error(
      `it answered ${statusCode}${statusCode === 407 ? ', and wants a user and password in its URL' : ''}`,
    );
  } catch (error) {
    request.on('error', () => undefined);
    socket.destroy();
    throw error;
  }
}

async function socksTunnel(proxy: URL, target: URL): Promise<Socket> {
  const { SocksClient } = (await import('socks')).default;
  const [userId, password] = [unescape(proxy.username), unescape(proxy.password)];
  const options = {
    command: 'connect',
    proxy: { type: 5, host: bareHost(proxy), port: portOf(proxy), ...(userId && { userId, password }) },
    // As in Go, it is the proxy that resolves the name.
    destination: { host: bareHost(target), port: portOf(target) },
    timeout: TIMEOUT,
    set_tcp_nodelay: true,
  } as const;
  return (await SocksClient.createConnection(options)).socket;
}

/**
 * Node's own agent, for one target, with its sockets opened through a proxy. A proxy's refusal is an error of the
 * connection, so that its 403 is never taken for the API server's.
 */
export function proxyAgent({ url: proxy, source }: Proxy, target: URL, options: https.AgentOptions): http.Agent {
  const secure = target.protocol === 'https:';
  const socks = proxy.protocol.startsWith('socks');
  const agent = secure ? new https.Agent(options) : new http.Agent(options);
  const hooks = agent as unknown as AgentHooks;
  const [startTls, addRequest] = [hooks.createConnection.bind(agent), hooks.addRequest.bind(agent)];

  hooks.createConnection = (connection, done) => {
    const signal = AbortSignal.timeout(TIMEOUT);
    const opening = socks ? socksTunnel(proxy, target) : secure ? tunnel(proxy, target, signal) : dial(proxy, signal);
    opening
      .then((socket) => (secure ? startTls({ ...connection, socket }) : socket))
      .then(
        (socket) => done?.(null, socket),
        (error: unknown) => {
          const cause = signal.aborted ? 'it did not answer' : messageOf(error) || 'it refused the connection';
          const step = source.includes('proxy-url') ? source : `${source}, or add ${bareHost(target)} to NO_PROXY`;
          done?.(new Error(`the proxy ${proxy.host} did not connect to ${target.host} (${cause}): check ${step}`));
        },
      );
    return undefined;
  };
  // Plain HTTP is handed to the proxy with its whole URL, since most allow a tunnel only to port 443.
  if (!secure && !socks) {
    hooks.addRequest = (request, connection) => {
      request.path = target.origin + request.path;
      for (const [name, value] of Object.entries(authorization(proxy))) request.setHeader(name, value);
      addRequest(request, connection);
    };
  }
  return agent;
}
