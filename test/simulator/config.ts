import type { Json } from '../../scripts/control-plane/api.ts';
import { childManifest } from '../fixtures/manifests.ts';
import { NAMESPACE, type Store } from './store.ts';

/** A ConfigMap or Secret, and what a user does to it. */
export class Config {
  data: Record<string, string> = {};
  private annotations: Json;

  constructor(
    private readonly store: Store,
    readonly kind: 'ConfigMap' | 'Secret',
    readonly name: string,
  ) {}

  get label() {
    return `${this.kind.toLowerCase()}/${this.name}`;
  }

  get exists() {
    return this.store.get(this.kind, this.name) !== undefined;
  }

  create(data: Record<string, string>) {
    return this.save(data, 'kubectl-create');
  }

  /** `null` removes a key. */
  edit(changes: Record<string, string | null>, manager = 'kubectl-edit') {
    const entries = Object.entries({ ...this.data, ...changes }).filter(([, value]) => value !== null);
    this.save(Object.fromEntries(entries) as Record<string, string>, manager);
  }

  /** The same write may change keys too. */
  annotate(annotations: Json, changes: Record<string, string> = {}) {
    this.annotations = { ...this.annotations, ...annotations };
    this.save({ ...this.data, ...changes }, 'kubectl-annotate');
  }

  delete() {
    this.store.delete(this.store.get(this.kind, this.name));
  }

  private save(data: Record<string, string>, manager: string) {
    this.store.write(childManifest(this.kind, NAMESPACE, this.name, data, this.annotations), manager);
    this.data = data;
    return this;
  }
}
