import { slimNamespace, type NamespaceSettings } from '../core/workload/namespace.ts';
import type { KubeObject } from '../core/workload/objects.ts';
import type { Workload } from '../core/workload/workload.ts';
import type { Sink } from '../kube/list.ts';

/** The Namespaces that say something to swell. */
export class NamespaceCache {
  private readonly settings = new Map<string, NamespaceSettings>();
  /** Until a list has succeeded, only those that were read one by one are known. */
  private read: Set<string> | 'all' = new Set();
  private readonly onChange: (namespace?: string) => void;

  constructor(onChange: NamespaceCache['onChange']) {
    this.onChange = onChange;
  }

  readonly of = (namespace: string): Workload['inNamespace'] =>
    this.read === 'all' || this.read.has(namespace) ? this.settings.get(namespace) : 'unknown';

  readonly sink: Sink<KubeObject> = {
    put: (object) => this.set(object.metadata?.name ?? '', slimNamespace(object)),
    remove: ({ metadata }) => this.set(metadata?.name ?? '', undefined),
    prune: (exists) => {
      for (const name of this.settings.keys()) if (!exists('', name)) this.set(name, undefined);
      if (this.read === 'all') return;
      this.read = 'all';
      this.onChange();
    },
  };

  private set(name: string, settings: NamespaceSettings | undefined): void {
    const before = this.of(name);
    if (this.read !== 'all') this.read.add(name);
    if (settings) this.settings.set(name, settings);
    else this.settings.delete(name);
    if (JSON.stringify(before) !== JSON.stringify(settings)) this.onChange(name);
  }
}
