import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { startControlPlane } from '../../scripts/control-plane/control-plane.ts';
import { freePort, until } from '../../scripts/control-plane/processes.ts';
import { install } from '../fixtures/installation.ts';
import { startProxy, type Fault } from '../fixtures/proxy.ts';
import { feedFromEtcd } from './etcd-feed.ts';
import { Judge } from './judge.ts';
import { seeded, Traffic } from './traffic.ts';

const CHANGES = Number(process.env.SWELL_FAULT_CHANGES ?? 900);
const SEED = Number(process.env.SWELL_FAULT_SEED ?? 1);
const isLong = CHANGES > 5000;
const timeout = 600_000 + CHANGES * 100;
t.setTimeout(timeout);
const began = Date.now();

const plane = await startControlPlane({ storeJson: true });
t.teardown(plane.stop);
const values = {
  namespaces: [],
  replicas: 2,
  settle: '100ms',
  settleMax: '1s',
  flapQuiet: '2s',
  updateRate: isLong ? 5 : 50,
  maxInFlight: 25,
  webhooks: { timeoutSeconds: 1 },
};
const installation = await install(t, plane, { values, start: false });
const proxy = await startProxy(plane, installation.token);
t.teardown(() => proxy.stop());

// The first replica is the one that the API server asks, so killing or freezing it takes the webhook away too.
const ports = [installation.webhookPort, await freePort()];
const startReplica = (n: number) =>
  installation.start([`--kubeconfig=${proxy.kubeconfig}`, `--webhook-port=${ports[n]}`]);
const replicas = [await startReplica(0), await startReplica(1)];
await installation.registerWebhook();

const judge = new Judge();
t.teardown(await feedFromEtcd(plane.etcd, installation.namespace, judge));
const traffic = new Traffic(plane.api, installation.namespace, SEED, isLong ? 60 : 30);
const random = seeded(SEED + 1);
await traffic.populate();

const isLeading = (n: number) => replicas[n]!.metric('swell_leader');
const leader = async () =>
  (await until('a leader', async () => ((await isLeading(0)) ? [0] : (await isLeading(1)) && [1]) || undefined))[0]!;
let gate = Promise.resolve();
const inFlight = new Set<Promise<void>>();

async function interfere(fault: () => Fault, seconds: number, onOpen?: () => void) {
  proxy.rule = fault;
  onOpen?.();
  await sleep(seconds * 1000);
  proxy.rule = () => 'pass';
  proxy.cut();
}

async function replaceLeader(signal: NodeJS.Signals) {
  const n = await leader();
  await replicas[n]!.stop(signal);
  replicas[n] = await startReplica(n);
}

const faults: Record<string, () => Promise<unknown>> = {
  killed: () => replaceLeader('SIGKILL'),
  stopped: () => replaceLeader('SIGTERM'),
  frozen: async () => {
    const n = await leader();
    replicas[n]!.child.kill('SIGSTOP');
    await until('the other replica to take over', () => isLeading(1 - n));
    replicas[n]!.child.kill('SIGCONT');
  },
  'cut off': () =>
    interfere(
      () => 'reset',
      1.5,
      () => proxy.cut(),
    ),
  'answered 429 or 500': () => interfere(() => random.pick([429, 500, 'pass']), 2),
  'answered nothing': () =>
    interfere(
      () => random.pick(['hang', 'mute']),
      1.5,
      () => proxy.silence(),
    ),
  'API server restarted and compacted': async () => {
    // The traffic pauses, so that it always knows whether its own writes went through.
    gate = Promise.all(inFlight).then(async () => {
      await plane.compact();
      await plane.restartApiServer();
    });
    await gate;
  },
};
const struck = Object.fromEntries(Object.keys(faults).map((name) => [name, 0]));
const deck: string[] = [];

async function driveUnderFaults(target: number) {
  const faulting = { now: true };
  const drive = async () => {
    while (faulting.now || traffic.changes < target) {
      for (let passed; passed !== gate;) await (passed = gate);
      const step = traffic.step(isLong ? 0.03 : 0.15);
      inFlight.add(step);
      await step;
      inFlight.delete(step);
      // Slow enough for every fault to meet some changes.
      if (!isLong || traffic.changes >= target) await sleep(250);
    }
  };
  const strike = async () => {
    for (let n = 0; n < (isLong ? 7 : 4); n++) {
      if (deck.length === 0) deck.push(...Object.keys(faults));
      const [name = ''] = deck.splice(Math.floor(random.next() * deck.length), 1);
      if (!isLong && struck[name]) continue;
      struck[name]!++;
      await faults[name]!();
      await sleep(random.next() * 1000);
    }
    faulting.now = false;
  };
  await Promise.all([strike(), ...Array.from({ length: 6 }, drive)]);
}

/** Waits until the judge has seen all writes and misses nothing, and swell has had nothing to do for a few looks. */
async function verdict() {
  const { metadata } = await plane.api.create({
    kind: 'ConfigMap',
    metadata: { namespace: 'default', generateName: 'mark' },
  });
  let looks = 0;
  const isQuiet = async () => {
    const work = ['swell_queue_depth', 'swell_workloads{phase="Pending"}'].flatMap((series) =>
      replicas.map((one) => one.metric(series)),
    );
    const idle = (await Promise.all(work)).every((count) => count === 0);
    looks =
      idle && judge.revision >= Number(metadata.resourceVersion) && judge.outstanding().length === 0 ? looks + 1 : 0;
    await sleep(250);
    return looks >= 4;
  };
  const quiet = await until('quiet', isQuiet, 150).catch(() => false);
  return { quiet, wrong: [...judge.offences, ...judge.outstanding()] };
}

const rounds = isLong ? Math.ceil(CHANGES / 10_000) : 2;
t.test('under faults, no change is lost, nothing rolls without one, and no pod stays held', { timeout }, async (t) => {
  const check = async (what: string) => t.same(await verdict(), { quiet: true, wrong: [] }, `${what}, seed ${SEED}`);
  for (let round = 1; round <= rounds; round++) {
    // Each round ends in quiet, so that a lost change cannot be covered up by a later one.
    await driveUnderFaults((CHANGES * round) / rounds);
    await traffic.hold();
    await traffic.restore();
    if (!(await check(`round ${round}`))) break;

    // In heavy traffic some change can excuse any rollout. So all are brought to a known state, and then a few change.
    await traffic.editSecrets('a', 1);
    if (!(await check('after a change for everyone'))) break;
    judge.closeBooks();
    await traffic.editSecrets('b', 3);
    if (!(await check('after a change for a few'))) break;
  }

  t.ok(judge.counts.rollouts > 20 && judge.counts.releases > 0, 'the run had rollouts and releases to judge');
  const seconds = Math.round((Date.now() - began) / 1000);
  t.comment(
    `figures: ${JSON.stringify({ seed: SEED, changes: traffic.changes, rounds, ...judge.counts, faults: struck, seconds })}`,
  );
});
