import { pinnedRevisionsOf } from '../../cluster/revisions.ts';
import { ClusterView, type ClusterSettings } from '../../cluster/view.ts';
import { beginReview, requestOf, type AdmissionRequest, type Reviewed } from '../../core/admission/review.ts';
import { asksForReloader } from '../../core/compat/reloader.ts';
import { childKinds, digestChild, type ChildState } from '../../core/model/child.ts';
import { kindOf } from '../../core/model/kinds.ts';
import { Annotation } from '../../core/model/names.ts';
import type { KubeObject } from '../../core/model/objects.ts';
import { asObject } from '../../lib/json.ts';
import { quote } from '../../lib/text.ts';
import type { ListedCluster } from '../shared/listed-cluster.ts';
import { childrenAmong, namespaceOf } from '../shared/manifests/children.ts';

export interface Outcome extends Reviewed {
  object: KubeObject;
  request: AdmissionRequest;
}

export function isReview({ kind }: KubeObject): boolean {
  return kind === 'AdmissionReview';
}

function requestFor(object: KubeObject, namespace: string): AdmissionRequest {
  if (!isReview(object)) return { uid: '', operation: 'CREATE', namespace: namespaceOf(object, namespace), object };
  const request = requestOf(object);
  if (!request) throw new Error('an AdmissionReview has to be admission.k8s.io/v1, and have a request with a uid');
  return request;
}

/** Warnings for objects that ask for restarts and would get none, where the webhook itself would say nothing. */
function passedOver(object: KubeObject, { admitted, owned }: Reviewed, { options }: ClusterSettings): string[] {
  const [forWave, forReloader] = [
    Annotation.optIn in (asObject(object.metadata?.annotations) ?? {}),
    asksForReloader(object),
  ];
  if (admitted) {
    const unheard = forReloader && !forWave && !options.reloader && !owned?.record;
    return unheard ? ["it has Reloader's annotations, which count only with --reloader"] : [];
  }
  const row = kindOf(object);
  if (row?.flag && (forWave || forReloader)) return [`a ${row.kind} is managed only with ${row.flag}`];
  const unmanaged = forWave && !row;
  return unmanaged
    ? [
        `it has opted in, but swell does not manage the kind ${quote(`${object.apiVersion ?? ''} ${object.kind ?? ''}`)}`,
      ]
    : [];
}

export async function reviewAll(
  objects: readonly KubeObject[],
  namespace: string,
  settings: ClusterSettings,
  live: ListedCluster | undefined,
): Promise<Outcome[]> {
  const given = childrenAmong(objects, namespace);
  // With no cluster there are no labels to select namespaces by.
  const cluster = live ?? new ClusterView({ ...settings, namespaceSelector: undefined });
  await live?.loadScope();
  for (const child of given.values()) cluster.catalog.add(child);
  for (const object of objects) {
    if (object.apiVersion === 'v1' && object.kind === 'Namespace') cluster.namespaces.sink.put(object, 'LISTED');
    const row = kindOf(object, cluster.kinds);
    const metadata = { ...object.metadata, namespace: namespaceOf(object, namespace), resourceVersion: undefined };
    if (row) cluster.workloads.sink(row.kind).put({ ...object, metadata }, 'LISTED');
  }

  const outcomes: Outcome[] = [];
  for (const object of objects) {
    const request = requestFor(object, namespace);
    await live?.loadNamespace(request.namespace ?? namespace);
    if (settings.options.reloader && kindOf(request.object ?? {}, cluster.kinds))
      for (const kind of childKinds) await live?.loadNames(kind, request.namespace ?? namespace);
    const { wanted, revisionsOf, finish } = beginReview(request, cluster.admissionContext());
    const revisions = live && revisionsOf && (await pinnedRevisionsOf(live.liveSource(), revisionsOf));
    await live?.loadChildren(wanted.filter(({ id }) => !given.has(id)));
    const children = wanted.map(({ id, kind, namespace: where }): [string, ChildState] => {
      const child = given.get(id);
      return [
        id,
        !cluster.scope.watches(where)
          ? 'unwatched'
          : child
            ? digestChild(kind, child.object)
            : (live?.children.get(id) ?? 'absent'),
      ];
    });
    const reviewed = finish({ children: new Map(children), revisions });
    const warnings = isReview(object)
      ? reviewed.warnings
      : [...reviewed.warnings, ...passedOver(object, reviewed, settings)];
    outcomes.push({ object, request, ...reviewed, warnings });
  }
  return outcomes;
}
