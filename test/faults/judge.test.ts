import t from 'tap';
import {
  envFrom,
  fromConfigMap,
  INVALID_SCHEDULER,
  STAMP,
  workloadManifest,
  type Shape,
} from '../fixtures/manifests.ts';
import { Judge } from './judge.ts';

/** A timeline with a minute between writes. A string is a new value of the ConfigMap, and a shape a write of the workload. */
function judged(...writes: (string | (Shape & { stamp?: string }))[]) {
  const judge = new Judge();
  writes.forEach((write, n) => {
    const [revision, at] = [n + 1, (n + 1) * 60_000];
    if (typeof write === 'string') {
      judge.see('configmap', 'app', { data: { a: write } }, revision, at);
      return;
    }
    const shape = { ...envFrom(fromConfigMap('app')), templateAnnotations: { [STAMP]: write.stamp }, ...write };
    judge.see('deployment', 'web', workloadManifest('Deployment', 'shop', 'web', shape), revision, at);
  });
  return [...judge.offences, ...judge.outstanding()].join();
}

const paused = { annotations: { 'swell/paused': 'true' } };
t.equal(judged('1', { stamp: 'x' }, '2', '3', { stamp: 'y' }), '');
t.match(judged('1', { stamp: 'x' }, '2'), /has not rolled since configmap\/app changed/);
t.match(judged('1', { stamp: 'x' }, '2', { stamp: 'y' }, '3'), /has not rolled/);
t.match(judged('1', { stamp: 'x' }, { stamp: 'y' }), /rolled without a change/);
t.match(judged('1', { stamp: 'x' }, '2', { stamp: 'y' }, { stamp: 'z' }), /rolled without a change/);
t.match(judged('1', { stamp: 'x', ...paused }, '2', { stamp: 'y', ...paused }), /while paused/);
t.match(
  judged('1', { stamp: 'x', annotations: { 'swell/stage': '2' } }, '2', {
    stamp: 'y',
    annotations: { 'swell/stage': '2' },
  }),
  /before its lower stage/,
);
t.match(judged({ pod: { schedulerName: INVALID_SCHEDULER } }, '1'), /still held/);
