import type { ChildKind, ChildName } from '../core/child.ts';
import type { KubeObject } from '../core/objects.ts';
import type { Sink } from '../kube/reflector.ts';

export interface Listing {
  version: string;
  /** This is the version that the watch saw being created. */
  pristine: boolean;
}

export interface CatalogListener {
  changed: (child: ChildName, how: 'appeared' | 'changed' | 'vanished') => void;
  relisted: (kind: ChildKind) => void;
}

/** Which children exist, and at what version. It is fed metadata alone, so a child that nobody reads costs little. */
export class ChildCatalog {
  private readonly shelves: Record<ChildKind, Map<string, Map<string, Listing>>> = {
    ConfigMap: new Map(),
    Secret: new Map(),
  };
  private readonly listener: CatalogListener;

  constructor(listener: CatalogListener) {
    this.listener = listener;
  }

  find({ kind, namespace, name }: ChildName): Listing | undefined {
    return this.shelves[kind].get(namespace)?.get(name);
  }

  readonly namesIn = (kind: ChildKind, namespace: string): Iterable<string> =>
    this.shelves[kind].get(namespace)?.keys() ?? [];

  readonly countIn = (kind: ChildKind, namespace: string): number => this.shelves[kind].get(namespace)?.size ?? 0;

  sink(kind: ChildKind, only: string | undefined): Sink<KubeObject> {
    const shelves = this.shelves[kind];
    const remove = (namespace: string, name: string): void => {
      const shelf = shelves.get(namespace);
      if (shelf?.delete(name) && shelf.size === 0) shelves.delete(namespace);
      this.listener.changed({ kind, namespace, name }, 'vanished');
    };
    return {
      put: ({ metadata: { namespace = '', name = '', resourceVersion: version = '' } = {} }, arrival) => {
        const shelf = shelves.get(namespace) ?? new Map<string, Listing>();
        const known = shelf.get(name);
        if (known?.version === version) return;
        shelves.set(namespace, shelf.set(name, { version, pristine: arrival === 'ADDED' }));
        this.listener.changed({ kind, namespace, name }, known ? 'changed' : 'appeared');
      },
      remove: ({ metadata }) => {
        remove(metadata?.namespace ?? '', metadata?.name ?? '');
      },
      prune: (exists) => {
        for (const [namespace, shelf] of shelves) {
          if (only !== undefined && namespace !== only) continue;
          for (const name of shelf.keys()) if (!exists(namespace, name)) remove(namespace, name);
        }
        this.listener.relisted(kind);
      },
    };
  }
}
