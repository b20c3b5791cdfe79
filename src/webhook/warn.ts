import { eventsFor } from '../cluster/object-warnings.ts';
import {
  beginReview,
  respond,
  typeOf,
  type AdmissionRequest,
  type AdmissionResponse,
} from '../core/admission/review.ts';
import type { HandlerParts } from './handler.ts';

/** The leader watches these, and its Events have the UID that an object lacks while it is admitted. */
const watchedKinds = ['ConfigMap', 'Secret', 'Namespace'];

/** Answers for an object that swell does not follow. It reads nothing, and changes nothing. */
export function warn(
  { cluster, metrics, dryRun, recorder }: HandlerParts,
  request: AdmissionRequest,
): AdmissionResponse {
  const { warnings } = beginReview(request, { ...cluster.admissionContext(), kinds: [] }).finish();
  metrics.admissions.inc({ result: 'unchanged' });
  const { apiVersion = '', kind = '' } = typeOf(request);
  const { name, generateName = '', uid = '' } = request.object?.metadata ?? {};
  const object = { apiVersion, kind, namespace: request.namespace ?? '', name: name ?? generateName, uid };
  if (!dryRun && !request.dryRun && !watchedKinds.includes(kind) && cluster.scope.watches(object.namespace))
    for (const event of eventsFor({ object, messages: warnings })) void recorder.record(event);
  return respond(request, { warnings: dryRun ? [] : warnings });
}
