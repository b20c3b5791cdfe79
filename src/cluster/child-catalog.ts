import type { ChildKind, ChildName } from '../core/model/child.ts';
import { Label } from '../core/model/names.ts';
import type { KubeObject } from '../core/model/objects.ts';
import type { Sink } from '../kube/list.ts';

export interface Listing {
  version: string;
  /** This is the version that the watch saw being created. */
  unchangedSinceCreate: boolean;
  isSnapshot: boolean;
}

export type CatalogChange = 'appeared' | 'changed' | 'vanished';

/** Which children exist, and at what version. It is fed metadata alone, so a child that nobody reads costs little. */
export class ChildCatalog {
  private readonly byNamespace: Record<ChildKind, Map<string, Map<string, Listing>>> = {
    ConfigMap: new Map(),
    Secret: new Map(),
  };
  private readonly onChange: (child: ChildName, how: CatalogChange) => void;

  constructor(onChange: ChildCatalog['onChange']) {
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

  readonly countIn = (kind: ChildKind, namespace: string): number => this.byNamespace[kind].get(namespace)?.size ?? 0;

  /** For a child that is in a file, and not in the cluster. */
  add({ kind, namespace, name }: ChildName): void {
    this.sink(kind).put({ metadata: { namespace, name } }, 'LISTED');
  }

  sink(kind: ChildKind, only?: string, onListed?: () => void): Sink<KubeObject> {
    const byNamespace = this.byNamespace[kind];
    const remove = (namespace: string, name: string): void => {
      const byName = byNamespace.get(namespace);
      if (byName?.delete(name) && byName.size === 0) byNamespace.delete(namespace);
      this.onChange({ kind, namespace, name }, 'vanished');
    };
    return {
      put: ({ metadata: { namespace = '', name = '', resourceVersion: version = '', labels } = {} }, arrival) => {
        const byName = byNamespace.get(namespace) ?? new Map<string, Listing>();
        const known = byName.get(name);
        if (known?.version === version) return;
        byNamespace.set(
          namespace,
          byName.set(name, {
            version,
            unchangedSinceCreate: arrival === 'ADDED',
            isSnapshot: kind === 'ConfigMap' && labels?.[Label.snapshot] !== undefined,
          }),
        );
        this.onChange({ kind, namespace, name }, known ? 'changed' : 'appeared');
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
