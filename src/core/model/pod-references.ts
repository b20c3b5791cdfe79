import type { V1Container, V1KeyToPath, V1PodSpec } from '@kubernetes/client-node';
import type { ChildKind } from './child.ts';

/** One place in a pod template that names a child. */
export interface PodReference {
  kind: ChildKind;
  name: string;
  /** Unset for all keys. */
  keys?: string[];
  required: boolean;
  via: 'volume' | 'projected' | 'envFrom' | 'env';
  init: boolean;
  /** A volume that no container of the template mounts. */
  idle?: boolean;
}

interface Source {
  name?: string;
  optional?: boolean;
  items?: V1KeyToPath[];
  key?: string;
}

export function podReferencesOf(pod: V1PodSpec | undefined): PodReference[] {
  const podReferences: PodReference[] = [];
  const add = (via: PodReference['via'], configMap?: Source, secret?: Source, init = false): void => {
    for (const [kind, source] of [
      ['ConfigMap', configMap],
      ['Secret', secret],
    ] as const) {
      if (!source?.name) continue;
      const keys = source.key === undefined ? source.items?.map((item) => item.key) : [source.key];
      const { name, optional } = source;
      podReferences.push({ kind, name, keys: keys?.length ? keys : undefined, required: !optional, via, init });
    }
  };
  const addContainer = (container: V1Container, init: boolean): void => {
    for (const from of container.envFrom ?? []) add('envFrom', from.configMapRef, from.secretRef, init);
    for (const { valueFrom } of container.env ?? [])
      add('env', valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef, init);
  };

  const containers = [...(pod?.containers ?? []), ...(pod?.initContainers ?? [])];
  const mounted = new Set(containers.flatMap(({ volumeMounts }) => volumeMounts ?? []).map(({ name }) => name));
  for (const { name, configMap, secret, projected } of pod?.volumes ?? []) {
    const first = podReferences.length;
    add('volume', configMap, secret && { name: secret.secretName, items: secret.items, optional: secret.optional });
    for (const source of projected?.sources ?? []) add('projected', source.configMap, source.secret);
    if (!mounted.has(name)) for (const use of podReferences.slice(first)) use.idle = true;
  }
  for (const container of pod?.containers ?? []) addContainer(container, false);
  for (const container of pod?.initContainers ?? []) addContainer(container, true);
  return podReferences;
}

export function isMount(use: PodReference): boolean {
  return use.via === 'volume' || use.via === 'projected';
}
