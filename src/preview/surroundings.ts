import type { V1PersistentVolumeClaimSpec } from '@kubernetes/client-node';
import type { Header } from '../cli/preview/command.ts';
import type { KubeObject, WorkloadObject } from '../core/workload/objects.ts';
import { hasStatus, tolerate } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { servedVersions } from '../kube/discovery.ts';
import type { Selector } from '../lib/label-selector.ts';
import { routingFor, type Surroundings } from './blueprint.ts';
import type { ServiceObject } from './clone.ts';
import { servicesBehind, type HttpRoute } from './gateway.ts';
import type { Gateway, Ingress } from './hosts.ts';
import { objectLabel, PreviewLabel, type PreviewName } from './identity.ts';
import { servicesBehindMesh, type DestinationRule, type VirtualService } from './istio.ts';
import type { Selecting } from './labels.ts';
import { kindResources, listKind, listWidely, type Kind } from './objects.ts';
import { findPolicies, type NetworkPolicy } from './policies.ts';
import type { Routing } from './routing.ts';

const NOT_A_PREVIEWS = `!${PreviewLabel.id}`;
const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController'] as const;

/** What `start` lists in the namespace, and cannot do without. */
export const listedKinds: readonly Kind[] = [
  ...workloadKinds,
  'Service',
  'PodDisruptionBudget',
  'NetworkPolicy',
  'Pod',
];

export interface Survey {
  routing: Routing;
  around: Surroundings;
  /** The kinds of policy that could not be looked at. */
  unchecked: string[];
  warnings: string[];
}

async function selectorsOf(client: Client, kind: Kind, namespace: string): Promise<Selecting[]> {
  const items = await listKind<KubeObject & { spec?: { selector?: object } }>(client, kind, namespace, NOT_A_PREVIEWS);
  return items.flatMap((item) => {
    const given = item.spec?.selector;
    const selector = (kind === 'ReplicationController' ? { matchLabels: given } : given) as Selector;
    return given ? { label: objectLabel(item, namespace), selector } : [];
  });
}

/** Only for the URLs to try, so one that cannot be read is no error. */
async function gatewaysOf(client: Client, routes: readonly HttpRoute[]): Promise<Gateway[]> {
  const parents = routes.flatMap(({ metadata, spec }) =>
    (spec?.parentRefs ?? [])
      .filter(({ kind = 'Gateway' }) => kind === 'Gateway')
      .map(({ namespace = metadata?.namespace, name }) => ({ resource: kindResources.Gateway, namespace, name })),
  );
  const gateways = await Promise.all(parents.map((one) => client.get<Gateway>(one).catch(tolerate(403))));
  return gateways.filter((one) => one !== undefined);
}

export async function refuseExclusiveClaims(client: Client, { metadata, spec }: WorkloadObject): Promise<void> {
  for (const { persistentVolumeClaim } of spec?.template?.spec?.volumes ?? []) {
    if (!persistentVolumeClaim) continue;
    const name = persistentVolumeClaim.claimName;
    const target = { resource: kindResources.PersistentVolumeClaim, namespace: metadata?.namespace, name };
    const modes = (await client.get<{ spec?: V1PersistentVolumeClaimSpec }>(target))?.spec?.accessModes ?? [];
    const exclusive = modes.find((mode) => mode.startsWith('ReadWriteOnce'));
    if (exclusive && !modes.includes('ReadWriteMany'))
      throw new Error(`the claim ${name} is ${exclusive}, so a clone cannot safely share it with the original`);
  }
}

export async function readSurroundings(
  client: Client,
  preview: PreviewName,
  header: Header,
  original: WorkloadObject,
): Promise<Survey> {
  const { namespace } = preview;
  // Without a right to list it, a kind that is not installed is forbidden too, so that has to be known first.
  const served = await servedVersions(client);
  const refusals: Error[] = [];
  const partial: string[] = [];
  const listRouting = async <T extends KubeObject>(kind: Kind): Promise<T[]> => {
    if (!served.includes(kindResources[kind].apiVersion)) return [];
    try {
      const found = await listWidely((one) => listKind<T>(client, kind, one, NOT_A_PREVIEWS), [namespace]);
      if (!found.isComplete) partial.push(kindResources[kind].plural);
      return found.items;
    } catch (error) {
      if (hasStatus(error, 403)) refusals.push(error as Error);
      else if (!hasStatus(error, 404)) throw error;
      return [];
    }
  };
  const [
    services,
    workloads,
    disruptionBudgets,
    networkPolicies,
    ingresses,
    httpRoutes,
    virtualServices,
    destinationRules,
  ] = await Promise.all([
    listKind<ServiceObject>(client, 'Service', namespace, NOT_A_PREVIEWS),
    Promise.all(workloadKinds.map((kind) => selectorsOf(client, kind, namespace))),
    selectorsOf(client, 'PodDisruptionBudget', namespace),
    listKind<NetworkPolicy>(client, 'NetworkPolicy', namespace),
    listKind<Ingress>(client, 'Ingress', namespace).catch(tolerate(403)),
    listRouting<HttpRoute>('HTTPRoute'),
    listRouting<VirtualService>('VirtualService'),
    listRouting<DestinationRule>('DestinationRule'),
  ]);

  const routing = routingFor(preview, header, original, services);
  const mesh = { virtualServices, destinationRules };
  const routes = httpRoutes.filter((route) => servicesBehind(routing, route).length > 0);
  const inMesh = virtualServices.filter((one) => servicesBehindMesh(routing, mesh, one).length > 0);
  // A cluster may have both APIs, and a team the rights for the one that it uses.
  const [refusal] = refusals.filter(({ message }) =>
    inMesh.length > 0 ? message.includes(kindResources.DestinationRule.plural) : routes.length === 0,
  );
  if (refusal && inMesh.length > 0) {
    throw new Error(
      `nothing was changed, since you may not: list destinationrules in ${namespace}. A VirtualService leads to the original, so start has to look for a DestinationRule to copy`,
    );
  }
  if (refusal) throw refusal;
  const routeNamespaces = [...routes, ...inMesh].map(({ metadata }) => metadata?.namespace ?? namespace);
  const [gateways, { policies, unchecked }] = await Promise.all([
    gatewaysOf(client, routes),
    findPolicies(client, served, { namespace, routeNamespaces: routes.length > 0 ? routeNamespaces : [] }),
  ]);
  return {
    routing,
    around: {
      ...mesh,
      services,
      workloads: workloads.flat(),
      disruptionBudgets,
      networkPolicies,
      httpRoutes,
      toOriginal: { routes, virtualServices: inMesh },
      gateways,
      ingresses: ingresses ?? [],
      policies,
    },
    unchecked,
    warnings: [
      ...refusals.map(({ message }) => `${message.split(':')[0] ?? ''}, so those are left out`),
      ...(partial.length > 0
        ? [`you may list ${partial.sort().join(', ')} only in ${namespace}, so any elsewhere are left out`]
        : []),
    ],
  };
}
