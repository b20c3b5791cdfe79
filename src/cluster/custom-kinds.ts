import type { Logger } from 'pino';
import { groupOf, type KindRow } from '../core/workload/kinds.ts';
import type { Client } from '../kube/client.ts';
import { resourcesOf, servedVersions } from '../kube/discovery.ts';
import type { Reflector } from '../kube/reflector.ts';
import type { KubeObject } from '../core/workload/objects.ts';
import { pause } from '../lib/pause.ts';
import { messageOf } from '../lib/text.ts';
import { addKind } from './known-kinds.ts';

type KindReflector = Pick<Reflector<KubeObject>, 'state' | 'synced' | 'run'>;

const RETRY = 5000;

export function splitKindName(name: string): { plural: string; group: string } {
  const dot = name.indexOf('.');
  return { plural: name.slice(0, dot), group: name.slice(dot + 1) };
}

/** Asks the cluster for `PLURAL.GROUP`. A text says why there is no row. */
export async function discoverKind(client: Client, name: string, signal?: AbortSignal): Promise<KindRow | string> {
  const { plural, group } = splitKindName(name);
  for (const apiVersion of (await servedVersions(client, signal)).filter((one) => groupOf(one) === group)) {
    const found = (await resourcesOf(client, apiVersion, signal)).find((one) => one.name === plural);
    if (found && !found.namespaced) return `${name} belong to no namespace, so they can read no ConfigMap or Secret`;
    if (found) return addKind({ apiVersion, plural, kind: found.kind, short: found.shortNames?.[0] });
  }
  return `the cluster has no CRD for ${name}`;
}

/** Watches one kind of `--workload-kinds` from when the cluster has it. */
export class CustomKindWatch {
  /** Resolves once the kind is listed, or found lacking. */
  readonly synced: Promise<void>;
  private readonly client: Client;
  private readonly name: string;
  private readonly reflect: (row: KindRow) => KindReflector[];
  private readonly log: Logger;
  private reflectors?: KindReflector[];
  private said?: string;
  private markSynced: (when?: Promise<void>) => void = () => undefined;

  constructor(client: Client, name: string, reflect: CustomKindWatch['reflect'], log: Logger) {
    this.client = client;
    this.name = name;
    this.reflect = reflect;
    this.log = log;
    this.synced = new Promise((resolve) => (this.markSynced = resolve));
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // An upgrade of the CRD may take the watched version away.
      if (this.reflectors?.some(({ state }) => state === 'unknown') ?? true) await this.discover(signal);
      await pause(RETRY, signal);
    }
  }

  private async discover(signal: AbortSignal): Promise<void> {
    const found = await discoverKind(this.client, this.name, signal).catch(messageOf);
    if (typeof found === 'string') {
      if (found !== this.said) this.log.warn(`${found}; carrying on without ${this.name}`);
      this.said = found;
      this.markSynced();
    } else if (!this.reflectors) {
      this.reflectors = this.reflect(found);
      this.log.info(`following ${this.name}`);
      for (const reflector of this.reflectors) void reflector.run(signal);
      this.markSynced(Promise.all(this.reflectors.map(({ synced }) => synced)).then(() => undefined));
    }
  }
}
