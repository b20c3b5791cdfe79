import type { KubeObject } from '../core/model/objects.ts';
import type { Sink } from '../kube/reflector.ts';

export interface ScopeSettings {
  /** Empty for all. */
  namespaces: readonly string[];
  ignoredNamespaces: readonly string[];
  namespaceSelector?: string;
}

/** Which namespaces swell acts in. */
export class Scope {
  private readonly settings: ScopeSettings;
  private readonly selected = new Set<string>();

  constructor(settings: ScopeSettings) {
    this.settings = settings;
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

  /** Takes the namespaces that match the selector. */
  sink(onChange: (namespace: string) => void): Sink<KubeObject> {
    const set = (name: string, selected: boolean): void => {
      if (this.selected.has(name) === selected) return;
      this.selected[selected ? 'add' : 'delete'](name);
      onChange(name);
    };
    return {
      put: ({ metadata }) => {
        set(metadata?.name ?? '', true);
      },
      remove: ({ metadata }) => {
        set(metadata?.name ?? '', false);
      },
      prune: (exists) => {
        for (const name of this.selected) set(name, exists('', name));
      },
    };
  }
}
