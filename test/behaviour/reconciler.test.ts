import t from 'tap';
import { pathTo } from '../../scripts/control-plane/api.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import type { App } from '../fixtures/app.ts';
import { install, NO_WEBHOOK, sharedPlane } from '../fixtures/installation.ts';
import { OPT_IN, RECORD, recordOf, secretKey, STAMP, stampOf, workloadKinds } from '../fixtures/manifests.ts';
import { startProxy } from '../fixtures/proxy.ts';

const swell = await install(t, await sharedPlane(t), { values: NO_WEBHOOK });
t.jobs = 8;

const writtenBySwell = (object) => object.metadata.managedFields.some(({ manager }) => manager === 'swell');

for (const kind of workloadKinds) {
  t.test(`${kind}: opting a running workload in costs one rollout, and each edit one more`, async (t) => {
    const app = swell.app(kind);
    await app.configMap.create();
    await app.create({ optIn: false, pods: 1 });
    await app.running();
    await app.rollsOn(() => app.annotate({ [OPT_IN]: ' True ' }));
    const [before] = await app.running();
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    const [after] = await app.running();
    t.not(after.metadata.uid, before.metadata.uid);
    t.equal(await app.rollouts(), 2);

    const stamp = stampOf(await app.get());
    t.match(stamp, /^[0-9a-f]{64}$/);
    const event = await app.event('ConfigChanged', /changed/);
    t.equal(event.message, `Configuration hash updated to ${stamp}: ${app.configMap.label} changed (key a)`);
    t.match(
      (await swell.kubectl(['describe', app.label])).stdout,
      /Normal +ConfigChanged .* swell +Configuration hash/,
    );
  });

  t.test(`${kind}: a workload that has not opted in is never written to`, async (t) => {
    const app = swell.app(kind);
    await app.configMap.create();
    await app.create({ annotations: { [OPT_IN]: 'false' }, templateAnnotations: { [STAMP]: 'left over' } });
    await app.configMap.edit({ a: '2' });
    await swell.caughtUp();
    t.notOk(writtenBySwell(await app.get()));
    t.same(await app.events(), []);
  });

  t.test(`${kind}: opting out removes the record and restarts nothing`, async (t) => {
    const app = await swell.app(kind).deploy();
    const stamp = stampOf(await app.get());
    await app.annotate({ [OPT_IN]: null });
    const object = await app.until('no record', (object) => !recordOf(object));
    t.equal(stampOf(object), stamp);
    t.same(
      Object.keys(object.metadata.annotations ?? {}).filter((key) => key.startsWith('swell')),
      [],
    );
  });

  t.test(`${kind}: a deleted Secret blocks, and rolls only if it comes back different`, async (t) => {
    const app = swell.app(kind);
    await app.deploy(app.readingBoth());
    await app.secret.delete();
    t.match(await app.event('ChildMissing'), { type: 'Warning', message: app.secret.label });
    await app.secret.create();
    await swell.caughtUp();
    t.equal(await app.rollouts(), 1);
    await app.secret.delete();
    await app.rollsOn(() => app.secret.create({ a: 'other', b: '1' }));
    t.ok(await app.event('ConfigChanged', /secret changed \(key a\)/));
  });

  t.test(`${kind}: while a required key is missing, no other change rolls`, async (t) => {
    const app = swell.app(kind);
    await app.deploy({ container: { env: [secretKey(app.secret.name, 'a'), secretKey(app.secret.name, 'b')] } });
    await app.secret.patch({ data: { a: null } });
    await app.secret.edit({ b: '2' });
    await app.event('ChildMissing', /\(key a\)/);
    await swell.caughtUp();
    t.equal(await app.rollouts(), 1);
    await app.rollsOn(() => app.secret.edit({ a: '1' }));
  });

  t.test(`${kind}: a child new to the record rolls, and one no longer referenced does not`, async (t) => {
    const app = await swell.app(kind).deploy();
    await app.rollsOn(() => app.annotate({ 'wave.pusher.com/extra-secrets': app.secret.name }));
    await app.annotate({ 'wave.pusher.com/extra-secrets': null });
    await app.until('one child on record', (object) => Object.keys(recordOf(object).children).length === 1);
    t.equal(await app.rollouts(), 2);
  });

  t.test(`${kind}: a lost or damaged record is written again alone if the stamp is right`, async (t) => {
    const app = await swell.app(kind).deploy();
    const record = (await app.get()).metadata.annotations[RECORD];
    for (const damage of [null, '{"v":1,"children":', '[]', record.replace(/"children":.*/, '"children":{"a":7}}')]) {
      await app.annotate({ [RECORD]: damage });
      await app.until('its record back', (object) => object.metadata.annotations[RECORD] === record);
    }
    t.equal(await app.rollouts(), 1);
  });

  t.test(`${kind}: a record from a newer release is left alone, with a warning`, async (t) => {
    const app = await swell.app(kind).deploy();
    await app.annotate({ [RECORD]: '{"v":2}' });
    await app.event('LeftAlone', /newer release/);
    await app.configMap.edit({ a: '2' });
    await swell.caughtUp();
    t.equal(await app.rollouts(), 1);
    t.same(recordOf(await app.get()), { v: 2 });
  });

  t.test(`${kind}: a workload with no room for a record is left alone, with a warning`, async (t) => {
    const app = swell.app(kind);
    await app.configMap.create();
    await app.create({ annotations: { filler: 'x'.repeat(256 * 1024 - 200) } });
    await app.event('LeftAlone', /256 KiB/);
    t.notOk(writtenBySwell(await app.get()));
  });

  t.test(`${kind}: a write changes swell's annotations and nothing else`, async (t) => {
    const app = swell.app(kind);
    // Recent fields, which a client with older models would drop.
    const container = {
      restartPolicy: 'Always',
      resizePolicy: [{ resourceName: 'cpu', restartPolicy: 'NotRequired' }],
    };
    await app.configMap.create();
    const { body: before } = await app.create({
      pod: { hostUsers: false, initContainers: [{ name: 'side', image: 'side', ...container }] },
    });
    const after = await app.until('a record', recordOf);
    delete after.spec.template.metadata.annotations;
    t.same(after.spec, before.spec);
    const { fieldsV1 } = after.metadata.managedFields.find(({ manager }) => manager === 'swell');
    t.same(Object.keys(fieldsV1['f:spec']['f:template']), ['f:metadata']);
  });

  t.test(`${kind}: a client that keeps re-applying the manifest gets one rollout and no fight`, async (t) => {
    const app = swell.app(kind);
    await app.configMap.create();
    await app.apply();
    await app.until('a record', recordOf);
    const statuses = new Set<number>();
    const done = new AbortController();
    const applying = (async () => {
      for (let round = 0; !done.signal.aborted; round++)
        statuses.add((await app.apply({ annotations: { round: `${round}` } })).status);
    })();
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
    done.abort();
    await applying;
    await swell.caughtUp();
    t.same([...statuses], [200]);
    t.equal(await app.rollouts(), 2);
  });
}

t.test('a workload that is being deleted in the foreground is not rolled, and leaves its children', async (t) => {
  // With every right, since the chart's would refuse a write to a child whatever swell tried.
  const own = await install(t, swell.plane, { values: NO_WEBHOOK, start: false });
  await own.start([`--kubeconfig=${swell.plane.kubeconfig}`]);
  const deleteOne = async (app: App) => {
    await app.deploy({ pods: 1 });
    await app.patch({ metadata: { finalizers: ['example.com/test'] } });
    await own.api.call('DELETE', app.path, { propagationPolicy: 'Foreground' });
    await app.until('only our finalizer', ({ metadata }) => metadata.finalizers.join() === 'example.com/test');
  };
  const apps = workloadKinds.map((kind) => own.app(kind));
  await Promise.all(apps.map(deleteOne));
  await own.caughtUp();
  for (const app of apps) await app.configMap.edit({ a: '2' });
  await own.caughtUp();
  for (const app of apps) {
    t.equal(await app.rollouts(), 1, app.kind);
    await app.patch({ metadata: { finalizers: null } });
    await until('it to go', async () => (await own.api.send('GET', app.path)).status === 404);
    const child = await own.api.call('GET', app.configMap.path);
    t.same([writtenBySwell(child), child.metadata.ownerReferences], [false, undefined], app.kind);
  }
});

t.test(
  'after a restart, only the workload whose Secret changed meanwhile rolls, and the rest are not written to',
  async (t) => {
    const own = await install(t, swell.plane);
    const apps = await Promise.all(
      [...workloadKinds, ...workloadKinds].map((kind) => {
        const app = own.app(kind);
        return app.deploy(app.readingBoth());
      }),
    );
    const [changed, ...rest] = apps;
    await changed!.rollsOn(() => own.restart([], () => changed!.secret.edit({ a: '2' })));
    await own.caughtUp();
    t.equal(await changed!.rollouts(), 1);
    t.match((await changed!.event('ConfigChanged')).message, new RegExp(`${changed!.secret.label} changed$`));
    for (const app of rest) t.same([writtenBySwell(await app.get()), await app.events()], [false, []]);
  },
);

t.test('an opt-in that is not a boolean gets an Event, with no webhook to warn of it', async (t) => {
  const app = swell.app();
  await app.create({ annotations: { [OPT_IN]: 'yes' } });
  await app.event('InvalidAnnotation', /is "yes"/);
  t.notOk(writtenBySwell(await app.get()));
});

t.test('a steady cluster causes no writes, however often it is looked at', async (t) => {
  const own = await install(t, swell.plane, { values: { syncPeriod: '50ms' } });
  const [current, held] = [await own.app().deploy(), own.app()];
  await held.create();
  await held.event('ChildMissing');
  // A patch that changes nothing leaves no trace on the workload, so the requests are counted.
  const proxy = await startProxy(swell.plane, own.token);
  t.teardown(() => proxy.stop());
  await own.restart([`--kubeconfig=${proxy.kubeconfig}`]);
  await own.caughtUp();
  await own.caughtUp();
  const writesTo = ({ path }: App) =>
    proxy.requests.filter(({ method, url }) => method !== 'GET' && url.startsWith(path));
  t.same([current, held].flatMap(writesTo), []);
  t.same(
    (await held.events()).map(({ count }) => count),
    [1, 1],
  );
});

t.test('--adopt-existing opts a running workload in with a record alone', async (t) => {
  const own = await install(t, swell.plane, { values: { ...NO_WEBHOOK, adoptExisting: true } });
  for (const kind of workloadKinds) {
    const app = await own.app(kind).deploy();
    t.equal(await app.rollouts(), 0);
    await app.rollsOn(() => app.configMap.edit({ a: '2' }));
  }
});

t.test('with swell gone, a namespace with held workloads can be deleted', async (t) => {
  const own = await install(t, swell.plane);
  await own.app().deploy({ pods: 1 });
  await own.app('StatefulSet').create({ pods: 1 });
  await own.swell.stop();
  const path = pathTo('Namespace', undefined, own.namespace);
  await own.api.call('DELETE', path);
  t.ok(await until('the namespace to go', async () => (await own.api.send('GET', path)).status === 404, 120, 500));
});

t.test('a write that is refused gets a warning and no ConfigChanged, and goes through later', async (t) => {
  const app = await swell.app().deploy();
  await app.event('ConfigChanged');
  const name = `${swell.namespace}-${app.name}`;
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const rule = {
    apiGroups: ['apps'],
    apiVersions: ['v1'],
    operations: ['UPDATE'],
    resources: ['deployments'],
    resourceNames: [app.name],
  };
  const matchConstraints = { resourceRules: [rule], namespaceSelector: { matchLabels: { test: swell.namespace } } };
  await swell.api.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name },
    spec: { matchConstraints, validations: [{ expression: 'false', message: 'frozen' }] },
  });
  await swell.api.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata: { name },
    spec: { policyName: name, validationActions: ['Deny'] },
  });
  await until('the policy', async () => (await swell.api.send('PATCH', `${app.path}?dryRun=All`, {})).status === 422);

  await app.configMap.edit({ a: '2' });
  await app.event('WriteFailed', /frozen/);
  await swell.caughtUp();
  t.equal((await app.events('ConfigChanged')).length, 1);
  await app.rollsOn(() =>
    swell.api.call('DELETE', pathTo('ValidatingAdmissionPolicyBinding', undefined, name, apiVersion)),
  );
});
