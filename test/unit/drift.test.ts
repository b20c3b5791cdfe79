import t from 'tap';
import { envFrom, fromConfigMap, stampOf, workloadManifest } from '../fixtures/manifests.ts';
import { admit, reconcile } from './world.ts';

// Against a control plane, this would depend on a pod's starting within a second of the edit.

const config = (a: string) => ({ 'configmap/app': { a } });
const shape = { ...envFrom(fromConfigMap('app')), pods: 1, annotations: { 'swell/settle': '2s' } };
const created = admit(workloadManifest('Deployment', 'shop', 'web', shape), undefined, config('1'));
const settling = reconcile(created, config('2'));

function withPodStartedAtTheEdit(object: typeof created, a: string) {
  const pods = [
    { name: 'web-1', stamp: stampOf(object), createdAt: 0, containers: [{ name: 'app', startedAt: 1000 }] },
  ];
  return reconcile(object, config(a), { now: 1000, memory: settling.memory, evidence: { pods: pods as never } });
}

t.match(
  withPodStartedAtTheEdit(created, '1'),
  { phase: 'Pending', reason: /since been reverted/ },
  'a pod that started on an edit which is then reverted has to go',
);

const withNewImage = structuredClone(created);
withNewImage.spec.template.spec.containers[0].image = 'app:2';
t.equal(
  withPodStartedAtTheEdit(admit(withNewImage, created, config('2')), '2').wait,
  undefined,
  'one that a new image has brought, along with that edit, stays',
);

const optional = { ...shape, ...envFrom(fromConfigMap('app', true)) };
const lenient = admit(workloadManifest('Deployment', 'shop', 'web', optional), undefined, config('1'));
const late = reconcile(lenient, {}, { now: 13_000, sightings: { goneSince: () => 10_000 } });
const pods = [
  { name: 'web-1', stamp: stampOf(lenient), createdAt: 11_000, containers: [{ name: 'app', startedAt: 11_000 }] },
];
t.match(
  reconcile(lenient, config('1'), { now: 14_000, memory: late.memory, evidence: { pods: pods as never } }),
  { phase: 'Pending', reason: /since been reverted/ },
  'one that started without an optional child has to go when that is back, even if swell came late to its going',
);
