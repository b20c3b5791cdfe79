import { DEPLOYMENT, kindOf, type KindRow } from '../../core/workload/kinds.ts';
import type { KubeObject, WorkloadObject } from '../../core/workload/objects.ts';
import { slimWorkload, type Workload } from '../../core/workload/workload.ts';
import { asObject } from '../../lib/json.ts';
import { findFlaw } from '../shared/manifests/check.ts';
import { namespaceOf } from '../shared/manifests/children.ts';

/** The CronJobs that swell does not manage, each as a Deployment with its pods, to ask what those pods need. */
export function cronJobsAmong(
  objects: readonly KubeObject[],
  defaultNamespace: string,
  managed: readonly KindRow[],
): Workload[] {
  return objects.flatMap((object) => {
    if (object.kind !== 'CronJob' || object.apiVersion !== 'batch/v1' || kindOf(object, managed)) return [];
    const standIn = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: object.metadata?.name, namespace: namespaceOf(object, defaultNamespace) },
      spec: { template: asObject(asObject(asObject(asObject(object)?.spec)?.jobTemplate)?.spec)?.template },
    };
    return findFlaw(standIn) ? [] : slimWorkload(DEPLOYMENT, standIn as WorkloadObject);
  });
}
