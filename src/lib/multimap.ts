const NOTHING: ReadonlySet<string> = new Set();

/** Sets of strings by key. A key with nothing left takes no room. */
export class Multimap {
  private readonly sets = new Map<string, Set<string>>();

  keys(): Iterable<string> {
    return this.sets.keys();
  }

  get(key: string): ReadonlySet<string> {
    return this.sets.get(key) ?? NOTHING;
  }

  add(key: string, value: string): void {
    this.sets.set(key, (this.sets.get(key) ?? new Set<string>()).add(value));
  }

  delete(key: string, value: string): void {
    const set = this.sets.get(key);
    if (set?.delete(value) && set.size === 0) this.sets.delete(key);
  }
}
