import type { ClusterSettings } from '../../cluster/view.ts';
import { Scope } from '../../cluster/scope.ts';
import { WorkloadCache } from '../../cluster/workload-cache.ts';
import { childKinds, digestChild, type ChildState } from '../../core/model/child.ts';
import { asObject } from '../../lib/json.ts';
import { enabledKinds, kindOf, kinds } from '../../core/model/kinds.ts';
import { Annotation } from '../../core/model/names.ts';
import type { KubeObject } from '../../core/model/objects.ts';
import {
  asksForReloader,
  beginReview,
  requestOf,
  type AdmissionRequest,
  type Reviewed,
  type AdmissionContext,
} from '../../core/admission/review.ts';
import { quote } from '../../lib/text.ts';
import { childrenAmong, namespaceOf } from '../shared/manifests/children.ts';
import { ClusterReader } from '../shared/cluster-reader.ts';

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

/** The webhook is never asked about these, or has no cause to speak, but whoever wrote them expects restarts. */
function passedOver(object: KubeObject, { admitted, owned }: Reviewed, { options }: ClusterSettings): string[] {
  const [forWave, forReloader] = [
    Annotation.optIn in (asObject(object.metadata?.annotations) ?? {}),
    asksForReloader(object),
  ];
  if (admitted) {
    const unheard = forReloader && !forWave && !options.reloader && !owned?.record;
    return unheard ? ["it has Reloader's annotations, which count only with --reloader"] : [];
  }
  if (kindOf(object, [kinds.Rollout]) && (forWave || forReloader))
    return ['a Rollout is managed only with --argo-rollouts'];
  const unmanaged = forWave && !kindOf(object, enabledKinds(false));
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
  live: ClusterReader | undefined,
): Promise<Outcome[]> {
  const given = childrenAmong(objects, namespace);
  const managed = enabledKinds(settings.argoRollouts);
  const workloads = new WorkloadCache(settings.options, () => undefined);
  for (const object of objects) {
    const row = kindOf(object, managed);
    if (row)
      workloads.sink(row.kind).put(
        {
          ...object,
          metadata: { ...object.metadata, namespace: namespaceOf(object, namespace), resourceVersion: undefined },
        },
        'LISTED',
      );
  }
  await live?.loadScope();
  // With no cluster there are no labels to select namespaces by.
  const { watches } = live?.scope ?? new Scope({ ...settings, namespaceSelector: undefined });
  const around: AdmissionContext = {
    options: settings.options,
    kinds: managed,
    watches,
    linked: workloads.linked,
    namesIn: (kind, where) => [
      ...(live?.namesIn(kind, where) ?? []),
      ...[...given.values()]
        .filter((child) => child.kind === kind && child.namespace === where)
        .map(({ name }) => name),
    ],
  };

  const outcomes: Outcome[] = [];
  for (const object of objects) {
    const request = requestFor(object, namespace);
    if (settings.options.reloader && kindOf(request.object ?? {}, managed)) {
      await live?.loadNames(request.namespace ?? namespace, {
        patterns: Object.fromEntries(childKinds.map((kind) => [kind, () => true])),
      });
    }
    const { wanted, finish } = beginReview(request, around);
    await live?.loadChildren(wanted.filter(({ id }) => !given.has(id)));
    const children = wanted.map(({ id, kind, namespace: where }): [string, ChildState] => {
      const child = given.get(id);
      return [
        id,
        !watches(where) ? 'unwatched' : child ? digestChild(kind, child.object) : (live?.children.get(id) ?? 'absent'),
      ];
    });
    const reviewed = finish(new Map(children));
    const warnings = isReview(object)
      ? reviewed.warnings
      : [...reviewed.warnings, ...passedOver(object, reviewed, settings)];
    outcomes.push({ object, request, ...reviewed, warnings });
  }
  return outcomes;
}
