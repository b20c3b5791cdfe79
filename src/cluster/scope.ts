import type { KubeObject } from '../core/workload/objects.ts';
import type { Call } from '../kube/client.ts';
import type { Sink } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';

export interface ScopeSettings {
  /** Empty for all. */
  namespaces: readonly string[];
  ignoredNamespaces: readonly string[];
  namespaceSelector?: string;
}

/** Which namespaces swell acts in. */
export class Scope {
  /** The call for the namespaces that match the selector, if there is one, and where they go. */
  readonly call?: Call;
  readonly sink: Sink<KubeObject>;
  private readonly settings: ScopeSettings;
  private readonly selected = new Set<string>();

  constructor(settings: ScopeSettings, onChange: (namespace: string) => void) {
    this.settings = settings;
    const labelSelector = settings.namespaceSelector;
    if (labelSelector !== undefined)
      this.call = { resource: resources.Namespace, metadataOnly: true, query: { labelSelector } };
    const set = (name: string, selected: boolean): void => {
      if (this.selected.has(name) === selected) return;
      this.selected[selected ? 'add' : 'delete'](name);
      onChange(name);
    };
    this.sink = {
      put: ({ metadata }) => set(metadata?.name ?? '', true),
      remove: ({ metadata }) => set(metadata?.name ?? '', false),
      prune: (exists) => this.selected.forEach((name) => set(name, exists('', name))),
    };
  }

  /** One entry for each list or watch that it takes; `undefined` stands for the whole cluster. */
  targets(): readonly (string | undefined)[] {
    return this.settings.namespaces.length > 0 ? this.settings.namespaces : [undefined];
  }

  readonly watches = (namespace: string): boolean => {
    const { namespaces, ignoredNamespaces, namespaceSelector } = this.settings;
    return (
      (namespaces.length === 0 || namespaces.includes(namespace)) &&
      !ignoredNamespaces.includes(namespace) &&
      (namespaceSelector === undefined || this.selected.has(namespace))
    );
  };
}
