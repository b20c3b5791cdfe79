import { pathTo, type Api, type Json } from '../../scripts/control-plane/api.ts';
import { until } from '../../scripts/control-plane/processes.ts';
import {
  childManifest,
  fromConfigMap,
  fromSecret,
  isHeld,
  secretKey,
  workloadKinds,
  workloadManifest,
} from '../fixtures/manifests.ts';

/** Seeded numbers in [0, 1), by the Park-Miller generator. */
export function seeded(seed: number) {
  let state = (Math.abs(seed) * 7919) % 2_147_483_646 || 1;
  const next = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  return { next, pick: <T>(items: readonly T[]) => items[Math.floor(next() * items.length)]! };
}

interface ChildSlot {
  kind: string;
  name: string;
  data: Json;
  exists: boolean;
  permanent?: boolean;
}

interface WorkloadSlot {
  manifest: Json;
  exists: boolean;
  paused: boolean;
}

/** Random edits, deletions and re-creations. Every edit writes a value that has never been used. */
export class Traffic {
  changes = 0;
  private readonly children: ChildSlot[] = [];
  private readonly workloads: WorkloadSlot[] = [];
  private readonly staged: Json[] = [];
  private readonly busy = new Set<object>();
  private readonly random;
  private serial = 0;

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    seed: number,
    size: number,
  ) {
    this.random = seeded(seed);
    const { pick, next } = this.random;
    const slot = (kind: string, name: string, permanent = false) => {
      this.children.push({ kind, name, data: { a: '0', b: '0' }, exists: false, permanent });
      return name;
    };
    const configMaps = Array.from({ length: size }, (_, n) => slot('ConfigMap', `config${n}`));
    const secrets = Array.from({ length: size }, (_, n) => slot('Secret', `secret${n}`));
    for (let n = 0; n < size; n++) {
      const configMap = pick(configMaps);
      const [whole, keyed] = [n % size, (n + 1) % size].map((index) => secrets[index]!);
      const container = {
        envFrom: [fromConfigMap(configMap, n % 7 === 0), fromSecret(whole!, next() < 0.5)],
        env: [secretKey(keyed!, 'a')],
      };
      const annotations = {
        ...(n % 7 === 0 && { 'swell/exclude': `configmap/${configMap}` }),
        ...(n % 5 === 0 && { 'swell/window': '* * * * *' }),
      };
      const manifest = workloadManifest(workloadKinds[n % 3]!, namespace, `app${n}`, {
        container,
        annotations,
        pods: Number(n < 6),
      });
      this.workloads.push({ manifest, exists: false, paused: false });
    }
    for (let group = 0; group < size / 15; group++) {
      const container = { envFrom: [fromConfigMap(slot('ConfigMap', `staged${group}`, true))] };
      for (const [n, kind] of workloadKinds.entries()) {
        this.staged.push(
          workloadManifest(kind, namespace, `staged${group}-${n}`, {
            container,
            annotations: { 'swell/stage': `${n + 1}` },
          }),
        );
      }
    }
  }

  async populate() {
    await this.restore();
    for (const manifest of this.staged) await this.api.create(manifest);
    for (const slot of this.workloads) await this.toggleWorkload(slot);
  }

  /** Chance alone leaves few holds in a short run, so this makes sure of one, on a StatefulSet with a pod. */
  async hold() {
    const slot = this.workloads[1]!;
    const secret = this.children.find(({ name }) => name === 'secret2')!;
    if (secret.exists) await this.toggleChild(secret);
    await until(
      'the webhook to hold it',
      async () => {
        if (slot.exists) await this.toggleWorkload(slot);
        await this.toggleWorkload(slot);
        return isHeld(await this.api.call('GET', this.pathOf(slot)));
      },
      90,
      1000,
    );
  }

  /** Brings every child back and lifts every pause, so that nothing has a reason to wait. */
  async restore() {
    for (const slot of this.children) if (!slot.exists) await this.toggleChild(slot);
    for (const slot of this.workloads) if (slot.exists && slot.paused) await this.togglePause(slot);
  }

  /** Edits one key of every so many Secrets. Each has one reader of all its keys, and one of `a` alone. */
  async editSecrets(key: 'a' | 'b', every: number) {
    const secrets = this.children.filter(({ kind }) => kind === 'Secret').filter((_, n) => n % every === 0);
    this.changes += secrets.length;
    await Promise.all(secrets.map((secret) => this.editChild(secret, key)));
  }

  /** A change to a workload costs the control plane ten times what one to a child does. */
  async step(workloadShare: number) {
    const { pick, next } = this.random;
    const [dice, variant] = [next(), next()];
    const [child, workload] = [pick(this.children), pick(this.workloads)];
    const slot = dice < workloadShare ? workload : child;
    if (this.busy.has(slot)) return;
    this.busy.add(slot);
    this.changes++;
    if (slot === child) {
      if (!child.exists && variant < 0.5) child.data = { a: `${++this.serial}`, b: `${++this.serial}` };
      if (!child.exists || (variant < 0.12 && !child.permanent)) await this.toggleChild(child);
      else await this.editChild(child, variant < 0.55 ? 'a' : variant < 0.9 ? 'b' : undefined);
    } else if (!workload.exists || variant < 0.3) await this.toggleWorkload(workload);
    else if (variant < 0.5) await this.togglePause(workload);
    else if (variant < 0.75)
      await this.patchWorkload(workload, { metadata: { labels: { serial: `${++this.serial}` } } });
    else
      await this.patchWorkload(workload, {
        spec: { template: { spec: { containers: [{ name: 'app', image: `app:${++this.serial + 1}` }] } } },
      });
    this.busy.delete(slot);
  }

  private async editChild({ kind, name, data }: ChildSlot, key?: string) {
    if (key) data[key] = `${++this.serial}`;
    const patch = {
      data: childManifest(kind, this.namespace, name, data).data,
      metadata: { labels: { serial: `${++this.serial}` } },
    };
    await this.api.call('PATCH', pathTo(kind, this.namespace, name), patch);
  }

  private async toggleChild(slot: ChildSlot) {
    if (slot.exists) await this.api.call('DELETE', pathTo(slot.kind, this.namespace, slot.name));
    else await this.api.create(childManifest(slot.kind, this.namespace, slot.name, slot.data));
    slot.exists = !slot.exists;
  }

  private async toggleWorkload(slot: WorkloadSlot) {
    if (slot.exists) await this.api.call('DELETE', this.pathOf(slot));
    else await this.api.create(slot.manifest);
    Object.assign(slot, { exists: !slot.exists, paused: false });
  }

  private async togglePause(slot: WorkloadSlot) {
    slot.paused = !slot.paused;
    await this.patchWorkload(slot, { metadata: { annotations: { 'swell/paused': slot.paused ? 'true' : null } } });
  }

  private patchWorkload(slot: WorkloadSlot, patch: Json) {
    return this.api.call('PATCH', this.pathOf(slot), patch, 'strategic-merge-patch+json');
  }

  private pathOf({ manifest }: WorkloadSlot) {
    return pathTo(manifest.kind, this.namespace, manifest.metadata.name);
  }
}
