import pLimit from 'p-limit';
import { groupOf } from '../core/workload/kinds.ts';
import type { Annotations, KubeObject } from '../core/workload/objects.ts';
import { hasStatus, tolerate } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { resourcesOf } from '../kube/discovery.ts';
import { listAll } from '../kube/list.ts';
import type { Resource } from '../kube/resources.ts';
import { selects, type Selector } from '../lib/label-selector.ts';
import type { HttpRoute } from './gateway.ts';
import { nameOf, objectLabel } from './identity.ts';
import { listWidely } from './objects.ts';

interface Peer {
  podSelector?: Selector;
}

export interface NetworkPolicy extends KubeObject {
  spec?: Peer & { ingress?: { from?: Peer[] }[]; egress?: { to?: Peer[] }[] };
}

interface TargetReference {
  kind?: string;
  namespace?: string;
  name?: string;
}

/** A policy of any gateway or mesh. They agree on how one names what it is attached to. */
export interface Policy extends KubeObject {
  spec?: {
    targetRef?: TargetReference;
    targetRefs?: TargetReference[];
    targetSelectors?: (Selector & { kind?: string })[];
    selector?: Selector;
  };
}

/** The labels of an object, and those of what stands in for it. */
export interface Relabelling {
  before: Annotations;
  after: Annotations;
}

const ISTIO_SECURITY = 'security.istio.io';
/** Istio's policies in this namespace apply to every other one. */
const ISTIO_ROOT = 'istio-system';

function loses(selector: Selector | undefined, { before, after }: Relabelling): boolean {
  return selector !== undefined && selects(selector, before) && !selects(selector, after);
}

export function peersOf({ spec }: NetworkPolicy): Selector[] {
  return [
    ...(spec?.ingress ?? []).flatMap(({ from }) => from ?? []),
    ...(spec?.egress ?? []).flatMap(({ to }) => to ?? []),
  ].flatMap(({ podSelector }) => podSelector ?? []);
}

export function networkPolicyWarnings(policies: readonly NetworkPolicy[], pods: Relabelling): string[] {
  return policies.flatMap((policy) => {
    const label = `networkpolicy/${nameOf(policy)}`;
    if (loses(policy.spec?.podSelector, pods)) return `${label} applies to the original and not to the clone`;
    const losesPeer = peersOf(policy).some((selector) => loses(selector, pods));
    return losesPeer ? `${label} allows traffic with the original and not with the clone` : [];
  });
}

/** The selector of an Istio policy that may pick pods of the namespace. */
export function podSelectorOf({ apiVersion, metadata, spec }: Policy, namespace: string): Selector | undefined {
  const reaches = metadata?.namespace === namespace || metadata?.namespace === ISTIO_ROOT;
  return reaches && apiVersion?.startsWith(`${ISTIO_SECURITY}/`) ? spec?.selector : undefined;
}

function isAttached({ metadata, spec }: Policy, original: KubeObject, standIn: KubeObject): boolean {
  const labels = { before: original.metadata?.labels ?? {}, after: standIn.metadata?.labels ?? {} };
  // The kinds are found by their names, so one of them may use these fields for something that is no list.
  const references = [spec?.targetRef ?? [], spec?.targetRefs ?? []].flat();
  const selectors = [spec?.targetSelectors ?? []].flat();
  return (
    references.some(
      ({ kind, name, namespace = metadata?.namespace }) =>
        kind === original.kind && name === nameOf(original) && namespace === original.metadata?.namespace,
    ) ||
    (metadata?.namespace === original.metadata?.namespace &&
      selectors.some((selector) => selector.kind === original.kind && loses(selector, labels)))
  );
}

/** Says of each policy that covers the original, its Services or its routes, and would not cover the preview's. */
export function escapedPolicies(
  policies: readonly Policy[],
  namespace: string,
  pods: Relabelling,
  pairs: readonly [original: KubeObject, standIn: KubeObject][],
): string[] {
  return policies.flatMap((policy) => {
    const label = objectLabel(policy, namespace);
    if (loses(podSelectorOf(policy, namespace), pods)) return `${label} selects the original and not the clone`;
    return pairs
      .filter(([original, standIn]) => isAttached(policy, original, standIn))
      .map(([original]) => `${label} is attached to ${objectLabel(original, namespace)}, and would not cover its copy`);
  });
}

/** A policy's controller may leave a condition on the route, which shows it even if its kind is unknown here. */
export function policyConditions(route: HttpRoute, namespace: string): string[] {
  return (route.status?.parents ?? [])
    .flatMap(({ conditions }) => conditions ?? [])
    .filter(({ type, status }) => type.endsWith('Affected') && status === 'True')
    .map(({ type }) => `${objectLabel(route, namespace)} has the condition ${type}`);
}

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
