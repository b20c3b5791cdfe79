// In a repository most Secrets are not in the files. Something there makes them, with content that cannot be known.

import {
  childId,
  digestChild,
  parseChildKind,
  type ChildId,
  type ChildName,
  type ChildState,
} from '../../../core/workload/child.ts';
import type { KubeObject } from '../../../core/workload/objects.ts';
import type { Reference } from '../../../core/policy/references.ts';
import { findMissing } from '../../../core/content/resolved-references.ts';
import { expected, list } from '../flags/flag.ts';
import { namespaceOf } from './children.ts';
import { suppliesOf, type Supply } from './makers.ts';

/** What `--assume-present` names: `NAME`, `secret/NAME` or `secret/NAMESPACE/NAME`, with `*` for any characters. */
function parseAssumed(entry: string): RegExp {
  const parts = entry
    .toLowerCase()
    .split('/')
    .map((part) => part.trim());
  const kind = parts.length > 1 ? parseChildKind(parts[0] ?? '')?.toLowerCase() : '*';
  if (kind === undefined || parts.length > 3 || !parts.every((part) => /^[a-z0-9.*-]+$/.test(part)))
    expected('secret/NAME, configmap/NAME or secret/NAMESPACE/NAME, in which * is any text');
  const id = [kind, parts.length === 3 ? parts[1] : '*', parts.at(-1)].join('/');
  return new RegExp(`^${id.replaceAll('.', '\\.').replace(/\*+/g, '[^/]*')}$`);
}

export const assumePresentFlag = list(
  'children that exist though they are not in the files, such as secret/db or secret/tls-*',
  parseAssumed,
);

/** The children and keys that some manifests bring about without holding their content. */
export class MadeElsewhere {
  /** By ID. `*` is the namespace of one that is made in many. */
  private readonly supplies = new Map<ChildId, (Supply & { source: KubeObject })[]>();
  private readonly assumed: readonly RegExp[];

  constructor(objects: readonly KubeObject[], defaultNamespace: string, assumed: readonly RegExp[]) {
    this.assumed = assumed;
    for (const source of objects) {
      const namespace = source.kind?.startsWith('Cluster') ? '*' : namespaceOf(source, defaultNamespace);
      for (const { kind, name, ...supply } of suppliesOf(source)) {
        if (typeof name !== 'string') continue;
        const id = childId({ kind, namespace, name });
        if (!this.supplies.has(id)) this.supplies.set(id, []);
        this.supplies.get(id)?.push({ kind, name, ...supply, source });
      }
    }
  }

  /** The objects that say what the child holds. */
  sourcesOf(child: ChildName): KubeObject[] {
    return this.suppliesFor(child).flatMap(({ how, source }) => (how === 'hints' ? [] : source));
  }

  /** Whether a program seems to make it, so that it would stay if these manifests went. */
  isHinted(child: ChildName): boolean {
    return this.suppliesFor(child).some(({ how }) => how === 'hints');
  }

  /**
   * The child as one reader will find it, given what the files or the cluster have (`found`), and what they had
   * before the change. It is `unreadable` if all that the reader lacks may come from elsewhere.
   */
  stateOf(child: Reference, found: ChildState, had: ChildState = 'absent'): ChildState {
    if (found === 'unreadable' || found === 'unwatched') return found;
    const supplies = this.suppliesFor(child);
    // Kubernetes puts this into every namespace.
    const isRootCa = child.kind === 'ConfigMap' && child.name === 'kube-root-ca.crt';
    const isAssumed = isRootCa || this.assumed.some((pattern) => pattern.test(childId(child)));
    const isOpen = isAssumed || supplies.some(({ keys }) => !keys);
    const supplied = supplies.flatMap(({ keys = [] }) => keys);
    if (found === 'absent') {
      // A Job that names a child which was in the files most likely only reads it.
      const isMade = supplies.some(({ how }) => how === 'makes' || (how === 'hints' && typeof had === 'string'));
      if (!isMade && !isAssumed) return found;
      if (isOpen) return 'unreadable';
      const names = digestChild(child.kind, { data: Object.fromEntries(supplied.map((key) => [key, ''])) });
      // Its values are made up, so it is given only to a reader that gets no further than the missing key.
      return findMissing(child, names) ? names : 'unreadable';
    }
    if (!isOpen && supplied.length === 0) return found;
    const lacking = found.keys.lacking(
      child.needs.flatMap(({ listed = [], subPaths }) => [...listed, ...(subPaths?.keys ?? [])]),
    );
    const mayCome = (key: string): boolean =>
      supplied.includes(key) || (isOpen && (typeof had === 'string' || had.keys.lacking([key]).length > 0));
    return lacking.length > 0 && lacking.every(mayCome) ? 'unreadable' : found;
  }

  private suppliesFor(child: ChildName): (Supply & { source: KubeObject })[] {
    return [child.namespace, '*'].flatMap((namespace) => this.supplies.get(childId({ ...child, namespace })) ?? []);
  }
}
