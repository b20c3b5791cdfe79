import type { Json } from '../../scripts/control-plane/api.ts';

// Judges a run from etcd's own stream of writes. It shares nothing with src/, and never reads swell's records.

const STAMP = 'wave.pusher.com/config-hash';
const INVALID = 'wave.pusher.com/invalid';
/** A create is admitted a moment before it is stored, at most the webhook's timeout. */
const ADMISSION_TIME = 8000;

interface Read {
  child: string;
  key?: string;
  required: boolean;
}

interface Version {
  revision: number;
  at: number;
  data: Json;
}

interface Tracked {
  object: Json;
  reads: Read[];
  /** The last write of the pod template, and the earliest moment whose configuration it can stand for. */
  templateAt: number;
  readFrom: number;
  /** The last write of the stamp. */
  stampAt: number;
  /** The revision of the last relevant change that a rollout has been charged to. */
  chargedTo: number;
  /** It was stamped while a required child was missing, so it may roll once in doubt. */
  inDoubt: boolean;
}

function readsOf({ metadata, spec }: Json): Read[] {
  const [{ envFrom = [], env = [] }] = spec.template.spec.containers;
  const refs = [...envFrom, ...env.map((variable) => variable.valueFrom)].flatMap((holder) =>
    Object.entries<Json>(holder),
  );
  return refs
    .map(([form, { name, key, optional }]) => ({
      child: `${form.startsWith('secret') ? 'secret' : 'configmap'}/${name}`,
      key,
      required: !optional,
    }))
    .filter(({ child }) => child !== metadata.annotations['swell/exclude']);
}

const stampOf = (object: Json) => object.spec.template.metadata.annotations?.[STAMP];
const isHeld = (object: Json) => object.spec.template.spec.schedulerName === INVALID;
const valueOf = ({ key }: Read, { data }: Version) => data && JSON.stringify(key ? [data[key]] : data);

export class Judge {
  /** Broken rules that no later write can mend. */
  readonly offences: string[] = [];
  readonly counts = { rollouts: 0, holds: 0, releases: 0 };
  revision = 0;
  private readonly children = new Map<string, Version[]>();
  private readonly workloads = new Map<string, Tracked>();
  private readonly heldPods = new Set<string>();
  private readonly stampsByStage = new Map<string, Set<string>>();

  /** `object` is unset for a deletion. */
  see(kind: string, name: string, object: Json, revision: number, at = Date.now()) {
    this.revision = revision;
    const id = `${kind}/${name}`;
    if (kind === 'configmap' || kind === 'secret') this.versionsOf(id).push({ revision, at, data: object?.data });
    else if (kind === 'pod') this.heldPods[object?.spec.schedulerName === INVALID ? 'add' : 'delete'](id);
    else if (!object) this.workloads.delete(id);
    else this.seeWorkload(id, object, at);
  }

  /** What is still wrong, once every required child exists and nothing is paused. */
  outstanding(): string[] {
    const lost = [...this.workloads].flatMap(([id, tracked]) => {
      if (isHeld(tracked.object)) return [`${id} is still held`];
      return tracked.reads
        .filter((read) => !this.isDelivered(tracked, read))
        .map(({ child }) => `${id} has not rolled since ${child} changed`);
    });
    return [...lost, ...[...this.heldPods].map((pod) => `${pod} is still held`)];
  }

  /** When all has been delivered, no earlier change is left to excuse a later rollout. */
  closeBooks() {
    const now = this.revision;
    for (const [child, versions] of this.children)
      this.children.set(child, [{ ...versions.at(-1)!, revision: 0, at: 0 }]);
    for (const tracked of this.workloads.values()) {
      Object.assign(tracked, { templateAt: now, readFrom: now, stampAt: now, chargedTo: now, inDoubt: false });
    }
  }

  private versionsOf(child: string) {
    if (!this.children.has(child)) this.children.set(child, [{ revision: 0, at: 0, data: undefined }]);
    return this.children.get(child)!;
  }

  private versionsDuring(child: string, from: number, to: number) {
    const versions = this.versionsOf(child);
    const first = versions.findLastIndex(({ revision }) => revision <= from);
    return versions.slice(first).filter(({ revision }) => revision <= to);
  }

  private isDelivered({ readFrom, templateAt }: Tracked, read: Read) {
    const seen = this.versionsDuring(read.child, readFrom, templateAt);
    // Pods that lacked a required child started on the first version that came after.
    const later = this.versionsOf(read.child).find(({ revision, data }) => revision > templateAt && data);
    if (read.required && later && !seen.at(-1)?.data) seen.push(later);
    const current = valueOf(read, this.versionsOf(read.child).at(-1)!);
    return seen.some((version) => valueOf(read, version) === current);
  }

  /** The revisions at which what the workload reads became different. A required child going away is no change. */
  private relevantChanges({ reads }: Tracked): number[] {
    const revisions = reads.flatMap((read) => {
      const versions = this.versionsOf(read.child).filter(({ data }) => data ?? !read.required);
      return versions
        .filter((version, n) => n > 0 && valueOf(read, version) !== valueOf(read, versions[n - 1]!))
        .map(({ revision }) => revision);
    });
    return revisions.sort((a, b) => a - b);
  }

  private seeWorkload(id: string, object: Json, at: number) {
    const { revision } = this;
    const stage = object.metadata.annotations['swell/stage'];
    const group = (of: number) => `${readsOf(object)[0]?.child} ${of}`;
    const tracked = this.workloads.get(id);
    const old = tracked?.object;
    if (stage)
      this.stampsByStage.set(
        group(stage),
        (this.stampsByStage.get(group(stage)) ?? new Set<string>()).add(stampOf(object)),
      );

    if (!tracked) {
      const reads = readsOf(object);
      const readFrom = Math.max(
        0,
        ...reads.map(
          ({ child }) => this.versionsOf(child).findLast((version) => version.at < at - ADMISSION_TIME)?.revision ?? 0,
        ),
      );
      const created: Tracked = {
        object,
        reads,
        templateAt: revision,
        readFrom,
        stampAt: readFrom,
        chargedTo: readFrom,
        inDoubt: false,
      };
      created.inDoubt = this.lackedChild(created);
      this.workloads.set(id, created);
      this.counts.holds += Number(isHeld(object));
      return;
    }
    tracked.object = object;
    if (JSON.stringify(old.spec.template) === JSON.stringify(object.spec.template)) return;
    tracked.templateAt = revision;
    this.counts.releases += Number(isHeld(old) && !isHeld(object));
    if (stampOf(old) === stampOf(object)) return;

    const bySwell = old.spec.template.spec.containers[0].image === object.spec.template.spec.containers[0].image;
    const changes = this.relevantChanges(tracked);
    // The children were read after the last stamp was written, so this stamp takes in all changes before that one.
    const floor = changes.findLast((change) => change <= tracked.stampAt) ?? 0;
    const cause = changes.find((change) => change > tracked.chargedTo && change >= floor);
    if (bySwell && !isHeld(old)) {
      this.counts.rollouts++;
      const offend = (what: string) => this.offences.push(`${id} rolled ${what} at revision ${revision}`);
      if (old.metadata.annotations['swell/paused']) offend('while paused');
      if (stage > 1 && !this.stampsByStage.get(group(stage - 1))?.has(stampOf(object)))
        offend('before its lower stage');
      if (stampOf(old) && !tracked.inDoubt && cause === undefined) offend('without a change');
    }
    tracked.chargedTo =
      bySwell && stampOf(old) && !tracked.inDoubt ? (cause ?? revision) : Math.max(tracked.chargedTo, floor);
    tracked.readFrom = tracked.stampAt;
    tracked.inDoubt = !bySwell && this.lackedChild(tracked);
    tracked.stampAt = revision;
  }

  private lackedChild({ reads, readFrom }: Tracked) {
    return reads.some(
      ({ child, required }) =>
        required && this.versionsDuring(child, readFrom, this.revision).some(({ data }) => !data),
    );
  }
}
