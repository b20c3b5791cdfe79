import type { Agent } from 'node:http';
import type { AgentOptions } from 'node:https';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { messageOf } from '../lib/text.ts';
import { bareHost, type Proxy } from './proxy.ts';

// A request's own timeout starts only once it has a socket. For SOCKS the library has a limit of its own, of 30 s.
const TIMEOUT = 10_000;

type LibraryAgent = HttpProxyAgent<string> | HttpsProxyAgent<string> | SocksProxyAgent;

/** It gets none of the target's TLS options, which it would use for the proxy too, client certificate and all. */
function libraryAgent(proxy: URL, target: URL, keepAlive?: boolean): LibraryAgent {
  // The libraries throw on a percent sign that is not an escape. And as in Go, a SOCKS proxy resolves the name itself.
  const url = new URL(proxy.href.replace(/^socks5:/, 'socks5h:'));
  url.username = encodeURIComponent(unescape(url.username));
  url.password = encodeURIComponent(unescape(url.password));
  if (url.protocol === 'socks5h:') return new SocksProxyAgent(url, { keepAlive });
  // Plain HTTP is handed to the proxy with its whole URL, since most allow a tunnel only to port 443.
  return target.protocol === 'https:'
    ? new HttpsProxyAgent(url, { keepAlive })
    : new HttpProxyAgent(url, { keepAlive });
}

/** An agent that reaches one target through a proxy. `options` are for the connection to the target. */
export function proxyAgent({ url: proxy, source }: Proxy, target: URL, options: AgentOptions): Agent {
  const agent = libraryAgent(proxy, target, options.keepAlive);
  const connect = agent.connect.bind(agent);
  agent.connect = async (...[request, connection]: Parameters<HttpProxyAgent<string>['connect']>): Promise<Socket> => {
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), TIMEOUT);
    if ('connectOpts' in agent) agent.connectOpts.signal = deadline.signal;
    // Only a tunnel has a status.
    let status = 200;
    request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => (status = statusCode));
    try {
      const socket = await connect(request, Object.assign({}, connection, options));
      // The library would pass a refusal on as the target's answer, and a proxy's 403 must not look like a missing right.
      if (status === 200) return socket.setNoDelay();
      throw new Error(`it answered ${status}${status === 407 ? ', and wants a user and password in its URL' : ''}`);
    } catch (error) {
      const cause = deadline.signal.aborted ? 'it did not answer' : messageOf(error) || 'it refused the connection';
      const step = source.includes('proxy-url') ? source : `${source}, or add ${bareHost(target)} to NO_PROXY`;
      // eslint-disable-next-line preserve-caught-error -- a SOCKS error carries the proxy's password
      throw new Error(`the proxy ${proxy.host} did not connect to ${target.host} (${cause}): check ${step}`);
    } finally {
      clearTimeout(timer);
    }
  };
  return agent;
}
