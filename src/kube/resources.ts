export interface Resource {
  apiVersion: string;
  plural: string;
}

const SECRETS_STORE = 'secrets-store.csi.x-k8s.io/v1';

export const resources = {
  ConfigMap: { apiVersion: 'v1', plural: 'configmaps' },
  Secret: { apiVersion: 'v1', plural: 'secrets' },
  SecretProviderClass: { apiVersion: SECRETS_STORE, plural: 'secretproviderclasses' },
  SecretProviderClassPodStatus: { apiVersion: SECRETS_STORE, plural: 'secretproviderclasspodstatuses' },
  Pod: { apiVersion: 'v1', plural: 'pods' },
  ReplicaSet: { apiVersion: 'apps/v1', plural: 'replicasets' },
  ControllerRevision: { apiVersion: 'apps/v1', plural: 'controllerrevisions' },
  Namespace: { apiVersion: 'v1', plural: 'namespaces' },
  Event: { apiVersion: 'v1', plural: 'events' },
  Lease: { apiVersion: 'coordination.k8s.io/v1', plural: 'leases' },
  Role: { apiVersion: 'rbac.authorization.k8s.io/v1', plural: 'roles' },
  AccessReview: { apiVersion: 'authorization.k8s.io/v1', plural: 'selfsubjectaccessreviews' },
} as const satisfies Record<string, Resource>;

export interface Target {
  resource: Resource;
  /** Unset for all namespaces. */
  namespace?: string;
  name?: string;
}

export function pathOf({ resource: { apiVersion, plural }, namespace, name }: Target): string {
  // With no plural it is the discovery document of a group's version, or of all groups.
  if (plural === '') return apiVersion === '' ? '/apis' : `/apis/${apiVersion}`;
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  const object = name === undefined ? '' : `/${encodeURIComponent(name)}`;
  return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}${object}`;
}
