import type { Json } from './api.ts';

/** One reference to a ConfigMap or Secret, as a kubelet resolves it for one container. */
export interface Source {
  kind: 'ConfigMap' | 'Secret';
  name: string;
  via: 'env' | 'volume';
  optional: boolean;
  /** The keys that it cannot do without, unless it is optional. */
  needs: string[];
  /** The keys that the container sees. Unset for all of them. */
  keys?: string[];
}

function referenceIn(holder: Json): { kind: Source['kind']; reference: Json }[] {
  const configMap = holder.configMap ?? holder.configMapRef ?? holder.configMapKeyRef;
  const secret = holder.secret ?? holder.secretRef ?? holder.secretKeyRef;
  if (configMap) return [{ kind: 'ConfigMap', reference: configMap }];
  return secret ? [{ kind: 'Secret', reference: secret }] : [];
}

function environmentSources({ envFrom = [], env = [] }: Json): Source[] {
  return [...envFrom, ...env.map((variable: Json) => variable.valueFrom ?? {})]
    .flatMap(referenceIn)
    .map(({ kind, reference: { name, key, optional = false } }) => {
      const keys = key === undefined ? undefined : [key];
      return { kind, name, via: 'env', optional, needs: keys ?? [], keys };
    });
}

function mountSources({ name: volumeName, subPath }: Json, volumes: Json[]): Source[] {
  const volume = volumes.find(({ name }) => name === volumeName) ?? {};
  const holders: Json[] = volume.projected?.sources ?? [volume];
  const isMounted = ({ path }: Json): boolean => !subPath || `${String(path)}/`.startsWith(`${String(subPath)}/`);
  return holders.flatMap(referenceIn).map(({ kind, reference: { name, secretName, items, optional = false } }) => {
    const keysOf = (some: Json[]): string[] => some.map(({ key }) => key);
    const keys = items ? keysOf(items.filter(isMounted)) : subPath ? [subPath] : undefined;
    // A subPath that names no file is no obstacle: the kubelet mounts an empty directory there.
    return { kind, name: name ?? secretName, via: 'volume', optional, needs: keysOf(items ?? []), keys };
  });
}

/** What a container reads. A volume counts only through a mount. */
export function sourcesOf(container: Json, podSpec: Json): Source[] {
  const mounts: Json[] = container.volumeMounts ?? [];
  return [...mounts.flatMap((mount) => mountSources(mount, podSpec.volumes ?? [])), ...environmentSources(container)];
}

/** The values that a source gives, or nothing if the kubelet would have to wait for them. */
export function valuesOf({ kind, via, optional, needs, keys }: Source, child: Json): string[] | undefined {
  const decoded = (data: Json = {}): [string, string][] =>
    Object.entries<string>(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]);
  const content = new Map([
    ...(kind === 'Secret' ? decoded(child?.data) : Object.entries<string>(child?.data ?? {})),
    ...(via === 'volume' ? decoded(child?.binaryData) : []),
  ]);
  if (!optional && (!child || needs.some((key) => !content.has(key)))) return undefined;
  return [...content].filter(([key]) => keys?.includes(key) ?? true).map(([, value]) => value);
}
