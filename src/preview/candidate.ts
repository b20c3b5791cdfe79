import { byFirst, valuesOf, type StoredKind } from '../core/workload/child.ts';
import { Annotation } from '../core/workload/names.ts';
import type { ChildObject } from '../core/workload/objects.ts';
import { shortDigest, standInMetadata, standInName, type PreviewName } from './identity.ts';

export interface TypedChild extends ChildObject {
  type?: string;
}

export type Content = Pick<ChildObject, 'data' | 'binaryData'>;

/** A ConfigMap or Secret of the original's, and the copy that the clone reads in its place. */
export interface Substitution {
  kind: StoredKind;
  name: string;
  copy: string;
}

/** As the API server would store it. In an update of an immutable object, even an empty map would count as a change. */
export function contentOf(kind: StoredKind, object: ChildObject): Content {
  const unlessEmpty = (map: Content['data']): Content['data'] => (Object.keys(map ?? {}).length > 0 ? map : undefined);
  if (kind === 'ConfigMap') return { data: unlessEmpty(object.data), binaryData: unlessEmpty(object.binaryData) };
  const encoded = [...valuesOf(kind, object)].map(([key, value]) => [key, value.toString('base64')] as const);
  return { data: unlessEmpty(Object.fromEntries(encoded)) };
}

function entriesOf(kind: StoredKind, object: ChildObject): unknown[] {
  return [...valuesOf(kind, object)]
    .sort(byFirst)
    .map(([key, value]) => [key, value.toString('base64'), Object.hasOwn(object.binaryData ?? {}, key)]);
}

export function sameContent(kind: StoredKind, a: ChildObject | undefined, b: ChildObject): boolean {
  return a !== undefined && JSON.stringify(entriesOf(kind, a)) === JSON.stringify(entriesOf(kind, b));
}

/** A Secret's UID is mixed in, so that someone who may read only ConfigMaps cannot test guesses against the record. */
export function contentDigest(kind: StoredKind, object: ChildObject): string {
  return shortDigest([kind === 'Secret' ? object.metadata?.uid : '', entriesOf(kind, object)], 16);
}

/** Each revision has a new name, so an update replaces the clone's pod. The name says nothing of the content. */
export function copyName(preview: PreviewName, source: string, revision: number): string {
  return `${standInName(preview, source)}-${revision}`;
}

/** It is immutable, so that what is promoted is what was tried. */
export function copyOf(preview: PreviewName, { kind, copy }: Substitution, candidate: TypedChild): TypedChild {
  return {
    apiVersion: 'v1',
    kind,
    metadata: {
      ...standInMetadata(preview, { namespace: preview.namespace }),
      name: copy,
      // A workload that follows its children by a pattern must not take this for one of them.
      annotations: { [Annotation.ignore]: 'true' },
    },
    immutable: true,
    type: kind === 'Secret' ? candidate.type : undefined,
    ...contentOf(kind, candidate),
  };
}

/** A manifest whose apply would leave exactly `wanted`: the keys that have to go are null. */
export function exactManifest(live: ChildObject | undefined, wanted: ChildObject): Content {
  const exactly = (field: keyof Content): Content['data'] =>
    (live?.[field] ?? wanted[field]) && {
      ...Object.fromEntries(Object.keys(live?.[field] ?? {}).map((key) => [key, null])),
      ...wanted[field],
    };
  return { data: exactly('data'), binaryData: exactly('binaryData') };
}
