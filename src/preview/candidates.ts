import { childLabel } from '../core/workload/child.ts';
import type { KubeObject, WorkloadObject } from '../core/workload/objects.ts';
import { podReferencesOf } from '../core/workload/pod-references.ts';
import { copyName, copyOf, sameContent, type Substitution, type TypedChild } from './candidate.ts';
import { nameOf, type PreviewName } from './identity.ts';
import type { PreviewRecord } from './record.ts';
import type { Client } from '../kube/client.ts';
import { resources } from '../kube/resources.ts';
import { quote } from '../lib/text.ts';
import { afterApply } from '../cli/shared/manifests/apply.ts';
import { childKindOf, hidesContent } from '../cli/shared/manifests/check.ts';
import { childrenAmong, type GivenChild } from '../cli/shared/manifests/children.ts';
import { remark } from '../cli/shared/output.ts';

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
  { earlier, revision }: { earlier?: PreviewRecord; revision: number },
): Promise<Candidate[]> {
  return Promise.all(
    given.map(async (child) => {
      const { kind, namespace, name } = child;
      const read = (one: string): Promise<TypedChild | undefined> =>
        client.get<TypedChild>({ resource: resources[kind], namespace, name: one });
      const live = await read(name);
      const content = {
        ...afterApply(live, child.object, undefined),
        type: live?.type ?? (child.object as TypedChild).type,
      };
      const label = childLabel(child, namespace);
      if (sameContent(kind, live, content))
        remark(`Warning: the candidate for ${label} is the same as what it has now.`);
      else if (live?.immutable) remark(`Warning: ${label} is immutable, so this cannot be promoted.`);
      const last = earlier?.substitutions.find((one) => one.kind === kind && one.name === name)?.copy;
      const isSame = last !== undefined && sameContent(kind, await read(last), content);
      const substitution = { kind, name, copy: isSame ? last : copyName(preview, name, revision) };
      return { ...substitution, live, object: copyOf(preview, substitution, content) };
    }),
  );
}
