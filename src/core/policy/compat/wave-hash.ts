import { hash } from 'node:crypto';
import { byFirst, childId, type ChildKind, type ChildName } from '../../workload/child.ts';
import { isMount, type PodReference } from '../../workload/pod-references.ts';
import type { Workload } from '../../workload/workload.ts';
import { extraLists } from './wave.ts';

type Values = ReadonlyMap<string, Buffer>;

/** Children as Wave reads them, quirks included, and in its order: that settles which of two with one name wins. */
function waveReferences({ podReferences, namespace, annotations }: Workload): (ChildName & { keys?: string[] })[] {
  const from = (wanted: (use: PodReference) => boolean): (ChildName & { keys?: string[] })[] =>
    podReferences
      .filter((use) => !use.init && wanted(use))
      .map(({ kind, name, listed, via }) => ({ kind, namespace, name, keys: via === 'volume' ? undefined : listed }));
  const extras = extraLists.flatMap(([kind, annotation]) =>
    (annotations[annotation] ?? '').split(',').flatMap((entry) => {
      const [name = '', home = namespace, ...rest] = entry.split('/').toReversed();
      return rest.length > 0 ? [] : [{ kind, namespace: home, name }];
    }),
  );
  return [...from(isMount), ...extras, ...from(({ via }) => via === 'envFrom'), ...from(({ via }) => via === 'env')];
}

// By hand, because a JavaScript object would put "9" before "10" and drop "__proto__".
function toJson<T>(entries: ReadonlyMap<string, T>, encode: (value: T) => string): string {
  const members = [...entries].sort(byFirst).map(([key, value]) => `${JSON.stringify(key)}:${encode(value)}`);
  return `{${members.join(',')}}`;
}

/** The stamp that Wave would give this workload. `valuesById` holds the children that exist. */
export function waveHash(workload: Workload, valuesById: ReadonlyMap<string, Values>): string {
  const byKind: Partial<Record<ChildKind, Map<string, Map<string, Buffer>>>> = {};
  for (const reference of waveReferences(workload)) {
    const values = valuesById.get(childId(reference));
    if (!values) continue;
    const byName = (byKind[reference.kind] ??= new Map<string, Map<string, Buffer>>());
    const merged = byName.get(reference.name) ?? new Map<string, Buffer>();
    byName.set(reference.name, merged);
    for (const [key, value] of values) if (reference.keys?.includes(key) ?? true) merged.set(key, value);
  }
  const encode = (kind: ChildKind): string =>
    toJson(byKind[kind] ?? new Map<string, Values>(), (values) =>
      toJson(values, (value) => `"${value.toString('base64')}"`),
    );
  return hash('sha256', `{"configMaps":${encode('ConfigMap')},"secrets":${encode('Secret')}}`);
}
