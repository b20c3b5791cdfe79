import type { Json } from '../../scripts/control-plane/api.ts';

const byKind = {
  Deployment: {
    progressDeadlineSeconds: 600,
    strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
  },
  StatefulSet: {
    podManagementPolicy: 'OrderedReady',
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } },
  },
  DaemonSet: { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } },
};

/** A workload with what the API server fills in before admission. A strategy that is given has to be complete. */
export function withDefaults({ spec, ...rest }: Json): Json {
  const template = { ...spec.template, spec: { schedulerName: 'default-scheduler', ...spec.template.spec } };
  return { ...rest, spec: { ...byKind[rest.kind], ...spec, template } };
}

/** An HTTP probe with the API server's defaults. */
export function probe(settings: Json = {}): Json {
  const defaults = { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };
  return { httpGet: { path: '/healthz', port: 8080, scheme: 'HTTP' }, ...defaults, ...settings };
}
