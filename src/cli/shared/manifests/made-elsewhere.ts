// In a repository most Secrets are not in the files. Something there makes them, with content that cannot be known.

import { childId, parseChildKind, type ChildId, type ChildKind, type ChildName } from '../../../core/model/child.ts';
import type { KubeObject, Metadata } from '../../../core/model/objects.ts';
import { asObject, asObjects, asString } from '../../../lib/json.ts';
import { expected, list } from '../flags/flag.ts';
import { childKindOf } from './check.ts';
import { namespaceOf } from './children.ts';

type Made = [kind: ChildKind, name: unknown][];

function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((node, step) => asObject(node)?.[step], value);
}

/** With `Merge` or `None`, it needs a Secret that something else has made. */
function externalSecretTarget(spec: unknown, ownName: unknown): Made {
  if (/^(Merge|None)$/.test(asString(at(spec, 'target', 'creationPolicy')) ?? '')) return [];
  const name = asString(at(spec, 'target', 'name'));
  return [
    [at(spec, 'target', 'manifest', 'kind') === 'ConfigMap' ? 'ConfigMap' : 'Secret', name?.length ? name : ownName],
  ];
}

/** By `KIND.GROUP`, each with its own rule for the name. */
const makers = new Map<string, (spec: unknown, metadata: Metadata) => Made>([
  ['ExternalSecret.external-secrets.io', (spec, { name }) => externalSecretTarget(spec, name)],
  [
    'ClusterExternalSecret.external-secrets.io',
    (spec, { name }) => externalSecretTarget(at(spec, 'externalSecretSpec'), at(spec, 'externalSecretName') ?? name),
  ],
  // The name in its template is overwritten with its own.
  ['SealedSecret.bitnami.com', (_spec, { name }) => [['Secret', name]]],
  ['Certificate.cert-manager.io', (spec) => [['Secret', at(spec, 'secretName')]]],
  [
    'SecretProviderClass.secrets-store.csi.x-k8s.io',
    (spec) => asObjects(at(spec, 'secretObjects')).map(({ secretName }) => ['Secret', secretName]),
  ],
  [
    'Ingress.networking.k8s.io',
    (spec, { annotations }) =>
      Object.keys(asObject(annotations) ?? {}).some((key) => /^cert-manager\.io\/(cluster-)?issuer$/.test(key))
        ? asObjects(at(spec, 'tls')).map(({ secretName }) => ['Secret', secretName])
        : [],
  ],
]);

/** By SOPS. */
export function isEncrypted(object: KubeObject): boolean {
  return asObject(at(object, 'sops')) !== undefined;
}

/** What `--assume-present` names: `NAME`, `secret/NAME` or `secret/NAMESPACE/NAME`, with `*` for any characters. */
export function parseAssumed(entry: string): RegExp {
  const parts = entry
    .toLowerCase()
    .split('/')
    .map((part) => part.trim());
  const kind = parts.length > 1 ? parseChildKind(parts[0] ?? '')?.toLowerCase() : '*';
  if (kind === undefined || parts.length > 3 || !parts.every((part) => /^[a-z0-9.*-]+$/.test(part)))
    expected('secret/NAME, configmap/NAME or secret/NAMESPACE/NAME, in which * is any text');
  const id = [kind, parts.length === 3 ? parts[1] : '*', parts.at(-1)].join('/');
  return new RegExp(`^${id.replaceAll('.', '\\.').replace(/\*+/g, '[^/]*')}$`);
}

export const assumePresentFlag = list(
  'children that exist though they are not in the files, such as secret/db or secret/tls-*',
  parseAssumed,
);

/** The children that some manifests bring about without holding their content. */
export class MadeElsewhere {
  /** By ID, what makes each. `*` is the namespace of one that is made in many. */
  private readonly sources = new Map<ChildId, KubeObject>();
  private readonly assumed: readonly RegExp[];

  constructor(objects: readonly KubeObject[], defaultNamespace: string, assumed: readonly RegExp[]) {
    this.assumed = assumed;
    for (const object of objects) {
      const kind = childKindOf(object);
      const maker = makers.get(`${object.kind ?? ''}.${object.apiVersion?.split('/')[0] ?? ''}`);
      const made: Made =
        kind && isEncrypted(object)
          ? [[kind, object.metadata?.name]]
          : (maker?.(at(object, 'spec'), asObject(object.metadata) ?? {}) ?? []);
      const namespace = object.kind?.startsWith('Cluster') ? '*' : namespaceOf(object, defaultNamespace);
      for (const [madeKind, name] of made)
        if (typeof name === 'string') this.sources.set(childId({ kind: madeKind, namespace, name }), object);
    }
  }

  sourceOf(child: ChildName): KubeObject | undefined {
    return this.sources.get(childId(child)) ?? this.sources.get(childId({ ...child, namespace: '*' }));
  }

  has(child: ChildName): boolean {
    // Kubernetes puts this into every namespace.
    const isRootCa = child.kind === 'ConfigMap' && child.name === 'kube-root-ca.crt';
    return (
      isRootCa || this.sourceOf(child) !== undefined || this.assumed.some((pattern) => pattern.test(childId(child)))
    );
  }
}
