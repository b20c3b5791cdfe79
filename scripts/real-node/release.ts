import { issue, makeAuthority } from '../../certs/certificates.ts';
import { pathTo, type Api, type Json } from '../control-plane/api.ts';
import { CHART, helm } from '../control-plane/chart.ts';
import { succeed, until } from '../control-plane/processes.ts';
import { waitForWebhook } from '../control-plane/swell-process.ts';
import type { Cluster } from './cluster.ts';
import { IMAGES } from './images.ts';

const NAME = 'swell';

/** The chart, installed by Helm in a namespace of its own, with the image that was built from this checkout. */
export class Release {
  private caBundle = '';
  private values: Json = {};

  constructor(
    private readonly cluster: Cluster,
    private readonly api: Api,
    readonly namespace: string,
    /** A namespace in swell's scope, in which the webhook can be tried. */
    private readonly watched: string,
  ) {}

  /** This and the other changes return once swell's pods are ready and the API server reaches the webhook. */
  async install(values: Json = {}): Promise<void> {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await this.api.create({ kind: 'Namespace', metadata: { name: this.namespace, labels } });
    const authority = await makeAuthority();
    const { cert, key } = await issue(authority, [`${NAME}.${this.namespace}.svc`]);
    this.caBundle = authority.cert;
    await this.api.create({
      kind: 'Secret',
      type: 'kubernetes.io/tls',
      metadata: { namespace: this.namespace, name: 'webhook-tls' },
      stringData: { 'tls.crt': cert, 'tls.key': key },
    });
    await this.apply('install', values);
  }

  /** Each top-level value that is given replaces the installed one. The others stay. */
  upgrade(values: Json): Promise<void> {
    return this.apply('upgrade', { ...this.values, ...values });
  }

  async uninstall(...flags: string[]): Promise<void> {
    await this.helm(['uninstall', NAME, ...flags]);
    await until("swell's pods to go", async () => (await this.pods()).length === 0);
  }

  /** At 0, it returns once the last pod is gone. */
  async scale(replicas: number): Promise<void> {
    await this.api.call('PATCH', `${pathTo('Deployment', this.namespace, NAME)}/scale`, { spec: { replicas } });
    await this.ready();
  }

  pods(): Promise<Json[]> {
    return this.api.list('Pod', this.namespace, `labelSelector=app.kubernetes.io/name=${NAME}`);
  }

  /** What the pods that exist now have logged. */
  async logs(): Promise<string> {
    const logOf = async ({ metadata }: Json): Promise<string> => {
      // With timestamps, the answer is not taken for one JSON document.
      const { body } = await this.api.send(
        'GET',
        `${pathTo('Pod', this.namespace, metadata.name)}/log?timestamps=true`,
      );
      return String(body.message ?? body);
    };
    return (await Promise.all((await this.pods()).map(logOf))).join('');
  }

  private async apply(verb: 'install' | 'upgrade', values: Json): Promise<void> {
    this.values = values;
    const [name, tag] = IMAGES.swell.split(':');
    const certificate = { existingSecret: 'webhook-tls', caBundle: this.caBundle };
    // On a busy machine the default could run out, and the write would pass without the webhook.
    const webhooks = { timeoutSeconds: 30, certificate, ...values.webhooks };
    await this.helm([verb, NAME, CHART], { image: { name, tag }, ...values, webhooks });
    await this.ready();
  }

  private helm(args: readonly string[], values?: object): Promise<string> {
    return succeed(helm('helm4', [...args, `--namespace=${this.namespace}`], values, this.cluster.kubeconfig));
  }

  private async ready(): Promise<void> {
    const { replicas } = await until(
      "swell's pods to be ready",
      async () => {
        const { metadata, spec, status } = await this.api.call('GET', pathTo('Deployment', this.namespace, NAME));
        const counts = [status.updatedReplicas, status.readyReplicas, (await this.pods()).length];
        const isDone = counts.every((count) => (count ?? 0) === spec.replicas);
        return status.observedGeneration === metadata.generation && isDone && spec;
      },
      180,
      300,
    );
    if (replicas > 0 && this.values.webhooks?.enabled !== false) await waitForWebhook(this.api, this.watched);
  }
}
