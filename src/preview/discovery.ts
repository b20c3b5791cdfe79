import pLimit from 'p-limit';
import { groupOf } from '../core/workload/kinds.ts';
import { ISTIO_ROOT, ISTIO_SECURITY, type Policy } from './policies.ts';
import { hasStatus, tolerate } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { resourcesOf } from '../kube/discovery.ts';
import { listAll } from '../kube/list.ts';
import type { Resource } from '../kube/resources.ts';
import { listWidely } from './objects.ts';

const AT_ONCE = 8;

/** Kubernetes' own groups have no policy that attaches to a route, apart from Gateway API's. */
function isExtension(group: string): boolean {
  return group.startsWith('gateway.') || (group.includes('.') && !group.endsWith('.k8s.io'));
}

/** Each gateway has kinds of its own, and few users may list CRDs to look for their label. So this goes by the name. */
async function policyResources(client: Client, apiVersion: string): Promise<Resource[]> {
  return (await resourcesOf(client, apiVersion))
    .filter(({ namespaced, verbs }) => namespaced && verbs.includes('list'))
    .filter(({ kind }) => /((?<!Network)Policy|Authentication|RouteOption)$/.test(kind))
    .map(({ name }) => ({ apiVersion, plural: name }));
}

/** Istio's policies count always, since the mesh can reach the clone with no route. The others count once there is one. */
export async function findPolicies(
  client: Client,
  served: readonly string[],
  { namespace, routeNamespaces }: { namespace: string; routeNamespaces: readonly string[] },
): Promise<{ policies: Policy[]; unchecked: string[] }> {
  const unchecked: string[] = [];
  const note = (what: string) => (error: unknown) => {
    unchecked.push(
      `${what} cannot be checked, since ${hasStatus(error, 403) ? 'you may not list them' : 'the request failed'}`,
    );
    return [];
  };
  const versions = served.filter(
    (one) => groupOf(one) === ISTIO_SECURITY || (routeNamespaces.length > 0 && isExtension(groupOf(one))),
  );
  const found = await pLimit(AT_ONCE).map(versions, (one) =>
    policyResources(client, one).catch(note(`the policies of ${one}`)),
  );
  const kinds = new Map(
    found
      .flat()
      .reverse()
      .map((one) => [`${one.plural}.${groupOf(one.apiVersion)}`, one]),
  );
  const policies = await pLimit(AT_ONCE).map(kinds, async ([name, resource]) => {
    const others = groupOf(resource.apiVersion) === ISTIO_SECURITY ? [ISTIO_ROOT] : routeNamespaces;
    const list = async (one: string | undefined): Promise<Policy[]> =>
      (await listAll<Policy>(client, { resource, namespace: one }).catch(tolerate(404))) ?? [];
    return listWidely(list, [namespace, ...others]).then(({ items }) => items, note(name));
  });
  return { policies: policies.flat(), unchecked };
}
