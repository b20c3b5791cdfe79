import { setTimeout as sleep } from 'node:timers/promises';
import { pathTo, type Api, type Json } from './api.ts';

const NODE = 'simulated';

function sourcesOf({ volumes = [], containers, initContainers = [] }: Json): { kind: string; source: Json }[] {
  const all = [...containers, ...initContainers];
  const holders = [
    ...volumes.flatMap((volume: Json) => volume.projected?.sources ?? [volume]),
    ...all.flatMap((container) => container.envFrom ?? []),
    ...all.flatMap((container) => (container.env ?? []).map((variable: Json) => variable.valueFrom ?? {})),
  ];
  return holders
    .flatMap((holder: Json) => [
      { kind: 'ConfigMap', source: holder.configMap ?? holder.configMapRef ?? holder.configMapKeyRef },
      { kind: 'Secret', source: holder.secret ?? holder.secretRef ?? holder.secretKeyRef },
    ])
    .filter(({ source }) => source);
}

/**
 * Stands in for a kubelet; no container runs. The real scheduler binds pods to the node. A pod then waits for the
 * children that it requires, and becomes Ready unless a ConfigMap that it reads has the value `broken`.
 */
export async function simulateNode(api: Api): Promise<() => void> {
  const capacity = { cpu: '1000', memory: '1000Gi', pods: '10000' };
  const status = { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] };
  await api.create({ kind: 'Node', metadata: { name: NODE, labels: { 'kubernetes.io/hostname': NODE } }, status });
  const busy = new Set<string>();
  let stopped = false;

  const advance = async (path: string, uid: string): Promise<boolean> => {
    const { status: code, body: pod } = await api.send('GET', path);
    if (code === 404 || pod.metadata.uid !== uid) return true;
    if (pod.metadata.deletionTimestamp) return true;
    let healthy = true;
    for (const { kind, source } of sourcesOf(pod.spec)) {
      const child = await api.send('GET', pathTo(kind, pod.metadata.namespace, source.name ?? source.secretName));
      const keys: string[] = source.key ? [source.key] : (source.items ?? []).map((item: Json) => item.key);
      const data = { ...child.body.data, ...child.body.binaryData };
      if (!source.optional && (child.status !== 200 || keys.some((key) => !Object.hasOwn(data, key)))) return false;
      if (Object.values(data).includes('broken')) healthy = false;
    }
    const conditions = [{ type: 'Ready', status: healthy ? 'True' : 'False', lastTransitionTime: new Date() }];
    const containerStatuses = pod.spec.containers.map(({ name, image }: Json) => ({
      name,
      image,
      ready: healthy,
      restartCount: 0,
      state: { running: {} },
    }));
    await api.call('PATCH', `${path}/status`, {
      metadata: { uid },
      status: { phase: 'Running', conditions, containerStatuses },
    });
    return true;
  };
  const persist = async (id: string, step: () => Promise<boolean>): Promise<void> => {
    if (busy.has(id)) return;
    busy.add(id);
    while (!stopped && !(await step().catch(() => false))) await sleep(250);
    busy.delete(id);
  };

  const stop = await api.follow(
    pathTo('Pod'),
    (type, { metadata: { namespace, name, uid, deletionTimestamp }, spec, status: { phase } }) => {
      if (type === 'DELETED' || spec.nodeName !== NODE) return;
      const path = pathTo('Pod', namespace, name);
      const remove = async (): Promise<boolean> =>
        (await api.send('DELETE', path, { gracePeriodSeconds: 0, preconditions: { uid } })).status < 429;
      if (deletionTimestamp) void persist(`delete ${String(uid)}`, remove);
      else if (phase === 'Pending') void persist(uid, () => advance(path, uid));
    },
  );
  return () => {
    stopped = true;
    stop();
  };
}
