import type { Json } from '../../scripts/control-plane/api.ts';

// The kubelet's rules, written apart from both swell's and the simulated node's, so that each checks the others.

export interface Read {
  container: string;
  /** Where the content arrives in the pod. It pairs a pod's read with its workload's, whatever child each names. */
  place: string;
  child: string;
  /** Unset for all of them. */
  keys?: string[];
  required: boolean;
  /** The keys without which a required read fails. */
  needs: string[];
  mounted: boolean;
}

/** What a read gives if the child is optional and not there, and if the container cannot start. */
export const [ABSENT, MISSING] = ['absent', 'missing'];

function referencesIn(holder: Json = {}) {
  return Object.entries<Json>(holder).flatMap(([form, reference]) => {
    const kind = /^(configMap|secret)(Ref|KeyRef)?$/.exec(form)?.[1]?.toLowerCase();
    if (!kind) return [];
    return [{ reference, child: `${kind}/${reference.name ?? reference.secretName}`, required: !reference.optional }];
  });
}

export function readsOf({ containers, initContainers = [], volumes = [] }: Json): Read[] {
  return [...initContainers, ...containers].flatMap(({ name, envFrom = [], env = [], volumeMounts = [] }) => {
    const variables = [...envFrom, ...env.map(({ valueFrom }) => valueFrom)].flatMap(referencesIn);
    const fromVariables = variables.map(({ reference: { key }, ...rest }, n) => {
      return { ...rest, place: `${name} env ${n}`, keys: key && [key], needs: key ? [key] : [], mounted: false };
    });
    const fromMounts = volumeMounts.flatMap((mount) => {
      const volume = volumes.find((one) => one.name === mount.name);
      const sources = (volume?.projected?.sources ?? [volume]).flatMap(referencesIn);
      return sources.map(({ reference: { items }, ...rest }, n) => {
        const shown = items?.filter(({ path }) => !mount.subPath || `${path}/`.startsWith(`${mount.subPath}/`));
        const keys = shown?.map(({ key }) => key) ?? (mount.subPath ? [mount.subPath] : undefined);
        const needs = items?.map(({ key }) => key) ?? [];
        return { ...rest, place: `${name} ${mount.mountPath} ${n}`, keys, needs, mounted: true };
      });
    });
    return [...fromVariables, ...fromMounts].map((read) => ({ ...read, container: name }));
  });
}

/** What a container gets from one version of a child, in a form that can be compared. */
export function contentOf({ keys, required, needs, mounted }: Read, child: Json): string {
  if (!child) return required ? MISSING : ABSENT;
  const data = { ...child.data, ...(mounted && child.binaryData) };
  if (required && needs.some((key) => !(key in data))) return MISSING;
  const given = Object.entries(data).filter(([key]) => keys?.includes(key) ?? true);
  return JSON.stringify(given.sort());
}
