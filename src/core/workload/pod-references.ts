import type { V1Container, V1KeyToPath, V1PodSpec, V1VolumeMount } from '@kubernetes/client-node';
import type { ChildKind } from './child.ts';

/** One place in a pod template that names a child, by the kubelet's rules. */
export interface PodReference {
  kind: ChildKind;
  name: string;
  via: 'volume' | 'projected' | 'envFrom' | 'env';
  init: boolean;
  /** The names of the containers that get it. */
  containers: string[];
  /** The keys that it lists, which have to exist if it is required. Unset for none. */
  listed?: string[];
  /** The keys that reach a container. Unset for all. */
  keys?: string[];
  /** The kubelet starts no container without it. */
  required: boolean;
  /** A volume that no container of the template mounts. The kubelet skips it, unless an injected sidecar mounts it. */
  idle?: boolean;
  /** Keys that a `subPath` expects of this volume. Without one, the kubelet mounts an empty folder in its place. */
  subPaths?: { volume: string; keys: string[] };
}

type Mount = V1VolumeMount & { container: string };

interface Source {
  name?: string;
  optional?: boolean;
  items?: V1KeyToPath[];
  key?: string;
}

/** Nothing if the mount has the whole volume, or may have. Names that start with `..` are the kubelet's own folders. */
function subPathOf({ subPath = '' }: V1VolumeMount): string | undefined {
  const path = cleanPath(subPath);
  return path === '' || path.startsWith('..') ? undefined : path;
}

function cleanPath(path = ''): string {
  return path
    .split('/')
    .filter((part) => part !== '' && part !== '.')
    .join('/');
}

/** The item's path, and each folder above it. */
function pathsTo(item: V1KeyToPath): string[] {
  return cleanPath(item.path)
    .split('/')
    .map((_part, index, parts) => parts.slice(0, index + 1).join('/'));
}

function named(configMap?: Source, secret?: Source): [ChildKind, string, Source][] {
  const sources = [
    ['ConfigMap', configMap],
    ['Secret', secret],
  ] as const;
  return sources.flatMap(([kind, source]) =>
    source?.name ? [[kind, source.name, source] as [ChildKind, string, Source]] : [],
  );
}

function fromEnvironment({ name: container, envFrom, env }: V1Container, init: boolean): PodReference[] {
  const containers = [container];
  const sources = [
    ...(envFrom ?? []).flatMap((from) => named(from.configMapRef, from.secretRef)),
    ...(env ?? []).flatMap(({ valueFrom }) => named(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
  ];
  return sources.map(([kind, name, { key, optional }]) => {
    const keys = key === undefined ? undefined : [key];
    return { kind, name, via: keys ? 'env' : 'envFrom', init, containers, listed: keys, keys, required: !optional };
  });
}

function fromVolume(volume: NonNullable<V1PodSpec['volumes']>[number], mounts: readonly Mount[]): PodReference[] {
  const { configMap, secret, projected } = volume;
  const sources = [
    ...named(configMap, secret && { ...secret, name: secret.secretName }),
    ...(projected?.sources ?? []).flatMap((source) => named(source.configMap, source.secret)),
  ];
  const paths = mounts.flatMap((mount) => subPathOf(mount) ?? []);
  const containers = [...new Set(mounts.map(({ container }) => container))];
  const isNarrow = mounts.length > 0 && paths.length === mounts.length;
  const mounted = new Set(paths);
  const itemPaths = new Set(sources.flatMap(([, , { items }]) => items?.flatMap(pathsTo) ?? []));
  const expected = [...mounted].filter((path) => !path.includes('/') && !itemPaths.has(path));
  // A projected token or label may be what the path leads to.
  const hasOtherFiles = (projected?.sources?.length ?? 0) > sources.length;

  return sources.map(([kind, name, { items, optional }]) => {
    const listed = items?.length ? items.map(({ key }) => key) : undefined;
    const reached = listed
      ? items?.filter((item) => pathsTo(item).some((path) => mounted.has(path))).map(({ key }) => key)
      : paths;
    const via = projected ? 'projected' : 'volume';
    const reference: PodReference = {
      kind,
      name,
      via,
      init: false,
      containers,
      listed,
      keys: isNarrow ? reached : listed,
      required: !optional && mounts.length > 0,
    };
    if (mounts.length === 0 && !optional) reference.idle = true;
    if (!listed && !hasOtherFiles && expected.length > 0) reference.subPaths = { volume: volume.name, keys: expected };
    return reference;
  });
}

export const MAX_POD_REFERENCES = 10_000;

/** Its volumes, their sources and items, its mounts, and the variables that come from somewhere. */
export function countPodReferences(pod: V1PodSpec | undefined): number {
  const inVolumes = (pod?.volumes ?? [])
    .flatMap((volume): { configMap?: Source; secret?: Source }[] => volume.projected?.sources ?? [volume])
    .map(({ configMap, secret }) => 1 + ((configMap ?? secret)?.items?.length ?? 0));
  const inContainers = [...(pod?.containers ?? []), ...(pod?.initContainers ?? [])].map(
    ({ env, envFrom, volumeMounts }) =>
      (env?.filter(({ valueFrom }) => valueFrom).length ?? 0) + (envFrom?.length ?? 0) + (volumeMounts?.length ?? 0),
  );
  return [...inVolumes, ...inContainers].reduce((sum, count) => sum + count, 0);
}

export function podReferencesOf(pod: V1PodSpec | undefined): PodReference[] {
  const [containers, initContainers] = [pod?.containers ?? [], pod?.initContainers ?? []];
  const mounts = new Map<string, Mount[]>();
  for (const mount of [...containers, ...initContainers].flatMap(({ name, volumeMounts }) =>
    (volumeMounts ?? []).map((one) => ({ ...one, container: name })),
  )) {
    if (!mounts.has(mount.name)) mounts.set(mount.name, []);
    mounts.get(mount.name)?.push(mount);
  }
  return [
    ...(pod?.volumes ?? []).flatMap((volume) => fromVolume(volume, mounts.get(volume.name) ?? [])),
    ...containers.flatMap((container) => fromEnvironment(container, false)),
    ...initContainers.flatMap((container) => fromEnvironment(container, true)),
  ];
}

export function isMount({ via }: Pick<PodReference, 'via'>): boolean {
  return via === 'volume' || via === 'projected';
}

/** Whether the kubelet updates what a running container sees. */
export function isUpdatedInPlace(reference: PodReference): boolean {
  return isMount(reference) && reference.keys === reference.listed;
}
