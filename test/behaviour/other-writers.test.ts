import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { Api, pathTo, type Json } from '../../scripts/control-plane/api.ts';
import { registerWebhook } from '../../scripts/control-plane/swell-process.ts';
import { install, NO_WEBHOOK, sharedPlane, type Installation, type Owner } from '../fixtures/installation.ts';
import { base64 } from '../fixtures/manifests.ts';

const plane = await sharedPlane(t);
t.jobs = 2;

/** Registers a webhook that writes a new value into the pod template on every write of a Deployment. */
async function restlessWebhook(t: Owner, { api, namespace }: Installation) {
  let calls = 0;
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(join(plane.certDir, name)));
  const server = createServer({ cert, key }, (request, response) => {
    void json(request).then((review: Json) => {
      const patch = base64(
        JSON.stringify([{ op: 'add', path: '/spec/template/spec/hostname', value: `at${++calls}` }]),
      );
      const answer = { uid: review.request.uid, allowed: true, patchType: 'JSONPatch', patch };
      response
        .setHeader('content-type', 'application/json')
        .end(JSON.stringify({ ...review, request: undefined, response: answer }));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const name = `restless-${namespace}`;
  t.teardown(async () => {
    await new Api(plane).send('DELETE', pathTo('MutatingWebhookConfiguration', undefined, name));
    server.close().closeAllConnections();
  });
  const webhook = {
    name: 'restless.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    namespaceSelector: { matchLabels: { test: namespace } },
    rules: [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['CREATE', 'UPDATE'] }],
    clientConfig: { service: { path: '/' } },
  };
  const configuration = { kind: 'MutatingWebhookConfiguration', metadata: { name }, webhooks: [webhook] };
  await registerWebhook(plane, api, configuration, (server.address() as AddressInfo).port, namespace, () => calls > 0);
}

t.test('beside a webhook that changes the template on every write, one change is still one rollout', async (t) => {
  const swell = await install(t, plane);
  const app = await swell.app().deploy({ pods: 1 });
  await app.running();
  await restlessWebhook(t, swell);
  await app.configMap.edit({ a: '2' });
  await app.event('WritesRestartPods');
  await app.event('RolloutComplete');
  await swell.restart();
  await swell.caughtUp();
  t.equal(await app.rollouts(), 1);
  await app.rollsOn(() => app.configMap.edit({ a: '3' }));
});

for (const differ of ['hash keys', 'scopes']) {
  t.test(`two releases with other ${differ} in one namespace back off and warn, and lose no edit`, async (t) => {
    const swell = await install(t, plane, { values: { ...NO_WEBHOOK, flapQuiet: '1h' }, start: false });
    const flags = [0, 1].map((n) => {
      const file = join(swell.folder, `key${n}`);
      writeFileSync(file, String(n).repeat(16));
      return differ === 'hash keys' ? [`--hash-key-file=${file}`] : n === 0 ? [] : ['--resources-to-ignore=secrets'];
    });
    await swell.start(flags[0]);
    const app = swell.app();
    await app.deploy(app.readingBoth());
    await swell.start(flags[1]);
    await app.event('StampUndone', /a second swell/);
    await swell.caughtUp();
    t.ok((await app.history()).length < 20, 'a few writes, and no loop');
    await app.rollsOn(() => app.secret.edit({ a: '2' }));
    await swell.caughtUp();
    t.equal(await app.rollouts(), 2, 'the opt-in, and the edit');
  });
}
