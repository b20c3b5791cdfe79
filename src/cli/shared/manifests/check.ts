import { knownKindOf } from '../../../cluster/known-kinds.ts';
import { childKinds, type StoredKind } from '../../../core/workload/child.ts';
import { builtInKinds } from '../../../core/workload/kinds.ts';
import type { KubeObject } from '../../../core/workload/objects.ts';
import { asObject } from '../../../lib/json.ts';
import { quote } from '../../../lib/text.ts';

export type Path = (string | number)[];

export interface Flaw {
  path: Path;
  problem: string;
}

/** `*` stands for any key, and a one-item array for a list. */
type Shape = 'string' | 'base64' | 'boolean' | 'number' | [Shape] | { [field: string]: Shape | undefined };

const strings: Shape = { '*': 'string' };
const metadata: Shape = { name: 'string', namespace: 'string', annotations: strings, labels: strings };
const source: Shape = {
  name: 'string',
  secretName: 'string',
  key: 'string',
  optional: 'boolean',
  items: [{ key: 'string', path: 'string' }],
};
const containers: Shape = [
  {
    volumeMounts: [{ name: 'string', subPath: 'string' }],
    envFrom: [{ configMapRef: source, secretRef: source }],
    env: [{ value: 'string', valueFrom: { configMapKeyRef: source, secretKeyRef: source } }],
  },
];
const volumes: Shape = [
  { configMap: source, secret: source, projected: { sources: [{ configMap: source, secret: source }] } },
];
const workload: Shape = {
  metadata,
  spec: { template: { metadata, spec: { schedulerName: 'string', containers, initContainers: containers, volumes } } },
};
const children: Record<StoredKind, Shape> = {
  ConfigMap: { metadata, data: strings, binaryData: { '*': 'base64' } },
  Secret: { metadata, data: { '*': 'base64' }, stringData: strings },
};

function isBase64(text: string): boolean {
  const bare = text.replace(/[\r\n]/g, '');
  return bare.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(bare);
}

/** SOPS puts such a string in the place of any scalar. */
export function isEncrypted(value: unknown): boolean {
  return typeof value === 'string' && value.startsWith('ENC[');
}

/** Flux puts a value in the place of `${NAME}` before it applies a file. */
function hasVariable(value: unknown): boolean {
  return typeof value === 'string' && /\$\{\w[^${}]*\}/.test(value);
}

/** A child whose keys are in the file and whose values are not: SOPS has encrypted them, or a variable stands for base64. */
export function hidesContent(object: KubeObject): boolean {
  const [kind, { sops, data, binaryData } = {}] = [childKindOf(object), asObject(object)];
  const encoded = asObject(kind === 'Secret' ? data : binaryData) ?? {};
  return kind !== undefined && (asObject(sops) !== undefined || Object.values(encoded).some(hasVariable));
}

function flawIn(value: unknown, shape: Shape | undefined, path: Path, sops: boolean): Flaw | undefined {
  if (sops && isEncrypted(value)) return undefined;
  const inList = typeof path.at(-1) === 'number';
  if (!shape || value === undefined || (value === null && !inList)) return undefined;
  const wanted = Array.isArray(shape)
    ? 'list'
    : typeof shape === 'object'
      ? 'mapping'
      : shape.replace('base64', 'string');
  const found =
    value === null ? 'null' : Array.isArray(value) ? 'list' : typeof value === 'object' ? 'mapping' : typeof value;
  if (found !== wanted)
    return { path, problem: `is a ${found}, not a ${wanted}${wanted === 'string' ? ': quote it' : ''}` };
  if (shape === 'base64' && !isBase64(value as string) && !hasVariable(value))
    return { path, problem: 'is not base64: encode it' };
  if (typeof shape === 'string') return undefined;
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value as object)) {
    const inner = Array.isArray(shape) ? shape[0] : Object.hasOwn(shape, key) ? shape[key] : shape['*'];
    const flaw = flawIn(member, inner, [...path, key], sops);
    if (flaw) return flaw;
  }
  return undefined;
}

export function childKindOf(object: KubeObject): StoredKind | undefined {
  return object.apiVersion === 'v1' ? childKinds.find((kind) => kind === object.kind) : undefined;
}

/** What the API server would refuse, in the fields that swell reads. A problem never shows a value. */
export function findFlaw(value: unknown): Flaw | undefined {
  const object: KubeObject | undefined = asObject(value);
  if (!object) return { path: [], problem: 'is not a Kubernetes object' };
  const lacking = (['kind', 'apiVersion'] as const).find((field) => typeof object[field] !== 'string');
  const hint =
    'resources' in object
      ? ': for a kustomization, pipe in the output of kubectl kustomize'
      : ': add it, or leave out a file that is no manifest';
  if (lacking) return { path: [], problem: `has no ${lacking}${hint}` };
  const meant = [...childKinds, ...builtInKinds.map(({ kind }) => kind)].find(
    (kind) => kind.toLowerCase() === object.kind?.trim().toLowerCase(),
  );
  if (meant && meant !== object.kind) return { path: ['kind'], problem: `has to be spelled ${meant}` };
  const childKind = childKindOf(object);
  const shape = childKind ? children[childKind] : knownKindOf(object) && workload;
  if (shape && !(object.metadata?.name ?? object.metadata?.generateName))
    return { path: ['metadata'], problem: 'has no name' };
  if (childKind === 'ConfigMap' && 'stringData' in object)
    return { path: ['stringData'], problem: 'is for Secrets: use data' };
  return flawIn(object, shape, [], 'sops' in object);
}

export function describeFlaw({ path, problem }: Flaw): string {
  const field = path.map((step) =>
    typeof step === 'number' ? `[${step}]` : /^\w+$/.test(step) ? `.${step}` : `[${quote(step)}]`,
  );
  return `${field.join('').slice(1) || 'the document'} ${problem}`;
}
