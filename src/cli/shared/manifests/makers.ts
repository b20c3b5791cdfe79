// The objects that bring about a ConfigMap or Secret, or a part of one, each with its own rule for the name and the keys.

import type { ChildKind } from '../../../core/workload/child.ts';
import type { KubeObject } from '../../../core/workload/objects.ts';
import { asObject, asObjects, asString, asStrings } from '../../../lib/json.ts';
import { childKindOf, hidesContent } from './check.ts';

export interface Supply {
  kind: ChildKind;
  name: unknown;
  /**
   * `makes`: the child exists for as long as this does. `fills`: it adds to a child that something else has to make.
   * `hints`: a program that it stands for probably makes the child, which then outlives it.
   */
  how: 'makes' | 'fills' | 'hints';
  /** Unset if they cannot be told from the files. */
  keys?: string[];
}

function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((node, step) => asObject(node)?.[step], value);
}

function keysOf(...maps: unknown[]): string[] {
  return maps.flatMap((map) => Object.keys(asObject(map) ?? {}));
}

function secret(name: unknown, keys?: string[]): Supply {
  return { kind: 'Secret', name, how: 'makes', keys };
}

function externalSecretKeys(spec: unknown): string[] | undefined {
  const template = at(spec, 'target', 'template');
  if ([at(spec, 'dataFrom'), at(template, 'templateFrom')].some((list) => asObjects(list).length > 0)) return undefined;
  const [fetched, templated] = [
    asStrings(asObjects(at(spec, 'data')).map(({ secretKey }) => secretKey)),
    keysOf(at(template, 'data')),
  ];
  // A template's keys take the place of those that were fetched, unless it asks for a merge.
  const keys = templated.length > 0 && at(template, 'mergePolicy') !== 'Merge' ? templated : [...fetched, ...templated];
  return keys.length > 0 ? keys : undefined;
}

function externalSecret(spec: unknown, ownName: unknown): Supply[] {
  const [policy, name] = [at(spec, 'target', 'creationPolicy'), asString(at(spec, 'target', 'name'))];
  if (policy === 'None') return [];
  return [
    {
      kind: at(spec, 'target', 'manifest', 'kind') === 'ConfigMap' ? 'ConfigMap' : 'Secret',
      name: name?.length ? name : ownName,
      how: policy === 'Merge' ? 'fills' : 'makes',
      keys: externalSecretKeys(spec),
    },
  ];
}

function sealedSecret({ metadata, spec }: Record<string, unknown>): Supply[] {
  const isPatch = [metadata, at(spec, 'template', 'metadata')].some(
    (one) => at(one, 'annotations', 'sealedsecrets.bitnami.com/patch') === 'true',
  );
  const sealed = keysOf(at(spec, 'encryptedData'));
  const keys = isPatch || sealed.length === 0 ? undefined : [...sealed, ...keysOf(at(spec, 'template', 'data'))];
  // The name in its template is overwritten with its own.
  return [secret(at(metadata, 'name'), keys)];
}

/** A chart's hook makes a webhook's certificate so: `--secret-name=NAME`. */
function job({ spec }: Record<string, unknown>): Supply[] {
  return ['initContainers', 'containers']
    .flatMap((field) => asObjects(at(spec, 'template', 'spec', field)))
    .flatMap(({ command, args }) => [...asStrings(command), ...asStrings(args)])
    .flatMap((word) => {
      const [flag = '', name] = word.split('=');
      return flag.startsWith('--') && /secret/i.test(flag) ? { ...secret(name), how: 'hints' as const } : [];
    });
}

/** The right to create cannot be limited to a name, so the names stand in the Role's other rules for Secrets. */
function role({ rules }: Record<string, unknown>): Supply[] {
  const own = asObjects(rules).filter(({ resources }) => asStrings(resources).includes('secrets'));
  if (!own.some(({ verbs }) => asStrings(verbs).some((verb) => verb === 'create' || verb === '*'))) return [];
  return own
    .flatMap(({ resourceNames }) => asStrings(resourceNames))
    .map((name) => ({ ...secret(name), how: 'hints' }));
}

/** By `KIND.GROUP`. */
const makers = new Map<string, (object: Record<string, unknown>) => Supply[]>([
  ['ExternalSecret.external-secrets.io', ({ spec, metadata }) => externalSecret(spec, at(metadata, 'name'))],
  [
    'ClusterExternalSecret.external-secrets.io',
    ({ spec, metadata }) =>
      externalSecret(at(spec, 'externalSecretSpec'), at(spec, 'externalSecretName') ?? at(metadata, 'name')),
  ],
  ['SealedSecret.bitnami.com', sealedSecret],
  ['Certificate.cert-manager.io', ({ spec }) => [secret(at(spec, 'secretName'))]],
  [
    'SecretProviderClass.secrets-store.csi.x-k8s.io',
    ({ spec }) => asObjects(at(spec, 'secretObjects')).map(({ secretName }) => secret(secretName)),
  ],
  [
    'Ingress.networking.k8s.io',
    ({ spec, metadata }) =>
      keysOf(at(metadata, 'annotations')).some((key) => /^cert-manager\.io\/(cluster-)?issuer$/.test(key))
        ? asObjects(at(spec, 'tls')).map(({ secretName }) => secret(secretName))
        : [],
  ],
  ['Job.batch', job],
  ['Role.rbac.authorization.k8s.io', role],
]);

export function suppliesOf(object: KubeObject): Supply[] {
  const [kind, name, fields] = [childKindOf(object), object.metadata?.name, asObject(object) ?? {}];
  if (!kind) return makers.get(`${object.kind ?? ''}.${object.apiVersion?.split('/')[0] ?? ''}`)?.(fields) ?? [];
  const supplies: Supply[] = [];
  if (hidesContent(object))
    supplies.push({ kind, name, how: 'makes', keys: keysOf(fields.data, fields.stringData, fields.binaryData) });
  if (fields.type === 'kubernetes.io/service-account-token')
    supplies.push({ kind, name, how: 'fills', keys: ['token', 'ca.crt', 'namespace'] });
  return supplies;
}
