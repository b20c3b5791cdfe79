import { afterApply } from '../cli/shared/manifests/apply.ts';
import { childKindOf, hidesContent } from '../cli/shared/manifests/check.ts';
import { childrenAmong, type GivenChild } from '../cli/shared/manifests/children.ts';
import { remark } from '../cli/shared/output.ts';
import { byFirst, childLabel, valuesOf, type StoredKind } from '../core/workload/child.ts';
import { Annotation } from '../core/workload/names.ts';
import type { ChildObject, KubeObject, WorkloadObject } from '../core/workload/objects.ts';
import { podReferencesOf } from '../core/workload/pod-references.ts';
import type { Client } from '../kube/client.ts';
import { quote } from '../lib/text.ts';
import { nameOf, shortDigest, standInMetadata, standInName, type PreviewName } from './identity.ts';
import { getKind } from './objects.ts';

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
function copyName(preview: PreviewName, source: string, revision: number): string {
  return `${standInName(preview, source)}-${revision}`;
}

/** It is immutable, so that what is promoted is what was tried. */
function copyOf(preview: PreviewName, { kind, copy }: Substitution, candidate: TypedChild): TypedChild {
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

export interface Candidate extends Substitution {
  live?: TypedChild;
  /** The copy that the clone reads. */
  object: TypedChild;
}

export function givenCandidates(objects: readonly KubeObject[], namespace: string): GivenChild[] {
  if (objects.length === 0) throw new Error('there is no object in the input');
  const other = objects.find((object) => !childKindOf(object));
  if (other)
    throw new Error(`the input has a ${quote(other.kind ?? '')}. Only ConfigMaps and Secrets can be previewed`);
  const hidden = objects.find(hidesContent);
  if (hidden)
    throw new Error(
      `${quote(nameOf(hidden))} is encrypted, or has a variable for a value. Pipe in the output of sops decrypt or flux envsubst`,
    );
  return [...childrenAmong(objects, namespace).values()];
}

export function refuseUnread(given: readonly GivenChild[], original: WorkloadObject, namespace: string): void {
  const read = new Set(
    podReferencesOf(original.spec?.template?.spec).map((one) => childLabel({ ...one, namespace }, namespace)),
  );
  const unread = given.map((child) => childLabel(child, namespace)).filter((label) => !read.has(label));
  if (unread.length === 0) return;
  const reads = read.size > 0 ? [...read].join(', ') : 'no ConfigMap or Secret';
  throw new Error(`deployment/${nameOf(original)} does not read ${unread.join(', ')}. It reads ${reads}`);
}

/** Each is what `kubectl apply` would leave. A copy whose content is the same keeps its name, so that the clone keeps its pod. */
export function prepareCandidates(
  client: Client,
  preview: PreviewName,
  given: readonly GivenChild[],
  { earlier, revision }: { earlier: readonly Substitution[]; revision: number },
): Promise<Candidate[]> {
  return Promise.all(
    given.map(async (child) => {
      const { kind, namespace, name } = child;
      const live = await getKind<TypedChild>(client, kind, namespace, name);
      const content = {
        ...afterApply(live, child.object, undefined),
        type: live?.type ?? (child.object as TypedChild).type,
      };
      const label = childLabel(child, namespace);
      if (sameContent(kind, live, content))
        remark(`Warning: the candidate for ${label} is the same as what it has now.`);
      else if (live?.immutable) remark(`Warning: ${label} is immutable, so this cannot be promoted.`);
      const last = earlier.find((one) => one.kind === kind && one.name === name)?.copy;
      const isSame = last !== undefined && sameContent(kind, await getKind(client, kind, namespace, last), content);
      const substitution = { kind, name, copy: isSame ? last : copyName(preview, name, revision) };
      return { ...substitution, live, object: copyOf(preview, substitution, content) };
    }),
  );
}
