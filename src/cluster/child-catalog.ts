import { PROVIDER_CLASS, type ChildKind, type ChildName } from '../core/workload/child.ts';
import { Label } from '../core/workload/names.ts';
import type { Annotations, KubeObject } from '../core/workload/objects.ts';
import type { Sink } from '../kube/list.ts';

export interface Listing {
  version: string;
  /** This is the version that the watch saw being created. */
  unchangedSinceCreate: boolean;
  isSnapshot: boolean;
  /** Kept for a Secret, whose fingerprint it may salt. */
  uid?: string;
  /** Kept for a SecretProviderClass, which is never fetched. */
  annotations?: Annotations;
}

export type CatalogChange = 'appeared' | 'changed' | 'vanished';

/** `formerUid` is set if a Secret has gone, or been replaced by another of its name. */
export type CatalogListener = (child: ChildName, how: CatalogChange, formerUid?: string) => void;

/** Which children exist, and at what version. It is fed metadata alone, so a child that nobody reads costs little. */
export class ChildCatalog {
  private readonly byNamespace: Record<ChildKind, Map<string, Map<string, Listing>>> = {
    ConfigMap: new Map(),
    Secret: new Map(),
    SecretProviderClass: new Map(),
  };
  private readonly onChange: CatalogListener;

  constructor(onChange: CatalogListener) {
    this.onChange = onChange;
  }

  find({ kind, namespace, name }: ChildName): Listing | undefined {
    return this.byNamespace[kind].get(namespace)?.get(name);
  }

  /** Snapshots are left out, or a regular expression that takes in a ConfigMap could take in its snapshots too. */
  readonly namesIn = (kind: ChildKind, namespace: string): Iterable<string> =>
    [...(this.byNamespace[kind].get(namespace) ?? [])]
      .filter(([, { isSnapshot }]) => !isSnapshot)
      .map(([name]) => name);

  *snapshots(): Iterable<{ namespace: string; name: string }> {
    for (const [namespace, byName] of this.byNamespace.ConfigMap)
      for (const [name, { isSnapshot }] of byName) if (isSnapshot) yield { namespace, name };
  }

  readonly contentsOf = (kind: ChildKind, namespace: string): ReadonlyMap<string, unknown> | undefined =>
    this.byNamespace[kind].get(namespace);

  /** For a child that is in a file, and not in the cluster. */
  add({ kind, namespace, name }: ChildName): void {
    this.sink(kind).put({ metadata: { namespace, name } }, 'LISTED');
  }

  sink(kind: ChildKind, only?: string, onListed?: () => void): Sink<KubeObject> {
    const byNamespace = this.byNamespace[kind];
    const remove = (namespace: string, name: string): void => {
      const byName = byNamespace.get(namespace);
      const uid = byName?.get(name)?.uid;
      if (byName?.delete(name) && byName.size === 0) byNamespace.delete(namespace);
      this.onChange({ kind, namespace, name }, 'vanished', uid);
    };
    return {
      put: ({ metadata = {} }, arrival) => {
        const { namespace = '', name = '', resourceVersion: version = '', labels, annotations, uid } = metadata;
        const byName = byNamespace.get(namespace) ?? new Map<string, Listing>();
        const known = byName.get(name);
        if (known?.version === version) return;
        byNamespace.set(
          namespace,
          byName.set(name, {
            version,
            unchangedSinceCreate: arrival === 'ADDED',
            isSnapshot: kind === 'ConfigMap' && labels?.[Label.snapshot] !== undefined,
            uid: kind === 'Secret' ? uid : undefined,
            annotations: kind === PROVIDER_CLASS ? annotations : undefined,
          }),
        );
        this.onChange(
          { kind, namespace, name },
          known ? 'changed' : 'appeared',
          known?.uid === uid ? undefined : known?.uid,
        );
      },
      remove: ({ metadata }) => remove(metadata?.namespace ?? '', metadata?.name ?? ''),
      prune: (exists) => {
        for (const [namespace, byName] of byNamespace) {
          if (only !== undefined && namespace !== only) continue;
          for (const name of byName.keys()) if (!exists(namespace, name)) remove(namespace, name);
        }
        onListed?.();
      },
    };
  }
}
