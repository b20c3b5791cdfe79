import type { Annotations, KubeObject } from '../core/workload/objects.ts';
import type { HttpRoute } from './gateway.ts';
import { nameOf, objectLabel } from './identity.ts';
import { selects, type Selector } from '../lib/label-selector.ts';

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

export const ISTIO_SECURITY = 'security.istio.io';
/** Istio's policies in this namespace apply to every other one. */
export const ISTIO_ROOT = 'istio-system';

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
