import type { ChildId, ChildName } from '../core/workload/child.ts';
import type { Workload } from '../core/workload/workload.ts';
import { childrenToRead, type Policy } from '../core/policy/policy.ts';
import { isFollowed } from '../core/policy/references.ts';
import { Multimap } from '../lib/multimap.ts';

interface Reader {
  namespace: string;
  children: ChildId[];
  patterns: Policy['patterns'];
  /** Set on a staged workload, with the children that can restart it. */
  staged: { stage: number; follows: ChildId[] } | undefined;
}

/** From a child to the workloads that read it, so that a change never calls for a scan. */
export class ReaderIndex {
  private readonly readers = new Map<string, Reader>();
  private readonly byChild = new Multimap();
  /** For each child in each namespace, its staged readers by stage. */
  private readonly stagedByChild = new Map<string, Map<number, Set<string>>>();
  private readonly byPatternScope = new Multimap();

  readersOf(id: ChildId): ReadonlySet<string> {
    return this.byChild.get(id);
  }

  stagedReadersOf(id: ChildId, namespace: string): ReadonlyMap<number, ReadonlySet<string>> {
    return this.stagedByChild.get(`${namespace} ${id}`) ?? new Map();
  }

  stageOf(key: string): Reader['staged'] {
    return this.readers.get(key)?.staged;
  }

  readsFrom(key: string, namespace: string): boolean {
    return this.readers.get(key)?.children.some((id) => id.includes(`/${namespace}/`)) ?? false;
  }

  /** The workloads with a regular expression that takes this child in. */
  matching({ kind, namespace, name }: ChildName): string[] {
    return [...this.byPatternScope.get(kind + namespace)].filter((key) =>
      this.readers.get(key)?.patterns[kind]?.(name),
    );
  }

  /** Gives the children that nobody reads any more. */
  set(key: string, read: { workload: Workload; policy: Policy } | undefined): ChildId[] {
    const old = this.readers.get(key);
    if (old) this.file(key, old, 'delete');
    if (read?.policy.optedIn) {
      const { stage, patterns } = read.policy;
      const references = childrenToRead(read.policy);
      const followed = references.filter(isFollowed);
      const reader: Reader = {
        namespace: read.workload.namespace,
        children: references.map(({ id }) => id),
        patterns,
        staged: stage === undefined ? undefined : { stage, follows: followed.map(({ id }) => id) },
      };
      this.readers.set(key, reader);
      this.file(key, reader, 'add');
    } else this.readers.delete(key);
    return old?.children.filter((id) => this.byChild.get(id).size === 0) ?? [];
  }

  private file(key: string, { namespace, children, patterns, staged }: Reader, how: 'add' | 'delete'): void {
    for (const id of children) this.byChild[how](id, key);
    for (const id of staged?.follows ?? []) {
      const [scope, stage] = [`${namespace} ${id}`, staged?.stage ?? 0];
      const stages = this.stagedByChild.get(scope) ?? new Map<number, Set<string>>();
      const keys = stages.get(stage) ?? new Set<string>();
      keys[how](key);
      if (keys.size > 0) stages.set(stage, keys);
      else stages.delete(stage);
      if (stages.size > 0) this.stagedByChild.set(scope, stages);
      else this.stagedByChild.delete(scope);
    }
    for (const kind of Object.keys(patterns)) this.byPatternScope[how](kind + namespace, key);
  }
}
