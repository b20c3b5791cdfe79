import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { messageOf } from '../lib/text.ts';

export interface Address {
  /** Unset for all interfaces. */
  host?: string;
  port: number;
}

export interface Answer {
  status: number;
  body: string;
  type?: string;
}

export type Routes = Record<string, () => Answer | Promise<Answer>>;

/** Serves the probes or the metrics. Loading Fastify for these would make a start with no webhook take half as long again. */
export async function serveEndpoints(flag: string, address: Address, routes: Routes): Promise<Server> {
  const server = createServer((request, response) => {
    const route = routes[request.url?.split('?')[0] ?? ''];
    void Promise.resolve(route?.() ?? { status: 404, body: 'not found\n' }).then(({ status, body, type }: Answer) =>
      response.writeHead(status, { 'content-type': type ?? 'text/plain' }).end(body),
    );
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new Error(`cannot listen on ${flag}: ${messageOf(error)}`);
  });
  return server;
}
