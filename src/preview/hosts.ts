import type { V1IngressSpec } from '@kubernetes/client-node';
import type { KubeObject } from '../core/workload/objects.ts';
import { shellWord } from '../lib/text.ts';
import { sampleOfRoute, type HttpRoute } from './gateway.ts';
import { nameOf, objectLabel } from './identity.ts';
import { delegationsTo, gatewaysOf, sampleOfMesh, type Mesh, type VirtualService } from './istio.ts';
import { hostsOverlap, type Routing, type SampleRequest } from './routing.ts';

export interface Gateway extends KubeObject {
  spec?: { listeners?: { name: string; hostname?: string; port: number; protocol: string }[] };
}

export interface Ingress extends KubeObject {
  spec?: Partial<V1IngressSpec>;
}

export interface Host {
  host: string;
  routed: boolean;
  /** The object that has this host. */
  via: string;
  /** A command that reaches the clone. */
  request?: string;
}

function routedHost(
  { preview, header }: Routing,
  via: KubeObject,
  { host, scheme, port }: { host: string; scheme: string; port?: number },
  sample: SampleRequest | undefined,
): Host {
  const { path = '/', method, headers = [], query = [] } = sample ?? {};
  const authority = host.replace(/^\*$/, 'HOST').replace(/^\*/, 'any');
  const suffix = port === undefined || port === (scheme === 'https' ? 443 : 80) ? '' : `:${port}`;
  const words = [
    ...(method && method !== 'GET' ? ['-X', method] : []),
    ...[[header.name, header.value], ...headers].flatMap((pair) => ['-H', pair.join(': ')]),
    `${scheme}://${authority}${suffix}${sample ? path : '/PATH'}${query.length > 0 ? `?${new URLSearchParams(query).toString()}` : ''}`,
  ];
  const request = `curl ${words.map(shellWord).join(' ')}`;
  return { host, routed: true, via: objectLabel(via, preview.namespace), request };
}

/** A route with no hostname has its listeners'. If its Gateway cannot be read, HTTPS is assumed. */
export function hostsOfRoute(routing: Routing, route: HttpRoute, gateways: readonly Gateway[]): Host[] {
  const { hostnames = [], parentRefs = [] } = route.spec ?? {};
  const sample = sampleOfRoute(routing, route);
  const addresses = parentRefs.flatMap(({ kind, namespace = route.metadata?.namespace, name, sectionName, port }) => {
    if (kind === 'Service') return { host: [name, namespace, 'svc'].join('.'), scheme: 'http', port };
    const gateway = gateways.find((one) => nameOf(one) === name && one.metadata?.namespace === namespace);
    const listeners = gateway?.spec?.listeners?.filter(
      (one) =>
        /^HTTPS?$/.test(one.protocol) && one.name === (sectionName ?? one.name) && one.port === (port ?? one.port),
    );
    return (listeners ?? [{ hostname: '*', protocol: 'HTTPS', port }]).flatMap(({ hostname = '*', ...listener }) =>
      (hostnames.length > 0 ? hostnames : [hostname])
        .filter((host) => hostsOverlap([host], [hostname]))
        .map((host) => ({ host, scheme: listener.protocol.toLowerCase(), port: listener.port })),
    );
  });
  // Of a host's listeners, the one for plain HTTP often only redirects.
  addresses.sort((a, b) => a.scheme.length - b.scheme.length);
  return [...new Map(addresses.map((one) => [one.host, routedHost(routing, route, one, sample)])).values()];
}

/** A delegate has no hosts of its own, and takes those of its roots. */
export function hostsOfVirtualService(routing: Routing, mesh: Mesh, owner: VirtualService): Host[] {
  const roots = owner.spec?.hosts?.length ? [{ root: owner, route: undefined }] : delegationsTo(mesh, owner);
  if (roots.length === 0)
    return [routedHost(routing, owner, { host: '*', scheme: 'https' }, sampleOfMesh(routing, mesh, owner))];
  return roots.flatMap(({ root, route }) =>
    (root.spec?.hosts ?? []).map((host) => {
      const scheme = gatewaysOf(root).length > 0 && /[.*]/.test(host) && !host.includes('.svc.') ? 'https' : 'http';
      return routedHost(routing, owner, { host, scheme }, sampleOfMesh(routing, mesh, owner, route));
    }),
  );
}

/** The ways to the original on which the header does nothing: an Ingress, or a Service that no route leads to. */
export function unroutedHosts(
  { preview, services }: Routing,
  routedServices: readonly string[],
  ingresses: readonly Ingress[],
): Host[] {
  const ofIngresses = ingresses.flatMap((ingress) => {
    const { rules = [], defaultBackend } = ingress.spec ?? {};
    return [...rules, { host: '*', http: { paths: [{ backend: defaultBackend }] } }]
      .filter(({ http }) => http?.paths.some(({ backend }) => services.includes(backend?.service?.name ?? '')))
      .map(({ host = '*' }) => ({ host, routed: false, via: `ingress/${nameOf(ingress)}` }));
  });
  const ofServices = services
    .filter((name) => !routedServices.includes(name))
    .map((name) => ({ host: `${name}.${preview.namespace}.svc`, routed: false, via: `service/${name}` }));
  return [...ofIngresses, ...ofServices];
}
