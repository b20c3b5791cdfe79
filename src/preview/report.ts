import { stringify } from 'yaml';
import { print, table } from '../cli/shared/output.ts';
import type { ChildObject, KubeObject } from '../core/workload/objects.ts';
import { printable } from '../lib/text.ts';
import type { Blueprint } from './blueprint.ts';
import { nameOf } from './identity.ts';

function withoutSecretValues(object: ChildObject): ChildObject {
  if (object.kind !== 'Secret') return object;
  return { ...object, data: Object.fromEntries(Object.keys(object.data ?? {}).map((key) => [key, '(hidden)'])) };
}

/** By the rules of YAML 1.1, as kubectl reads it, so that a text such as `yes` is quoted. */
export function printObjects(objects: readonly KubeObject[]): void {
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  const text = objects.map((object) => `---\n${stringify(withoutSecretValues(object), options)}`).join('');
  print([text.replace(/\n$/, '').replace(/[^\n\t]+/g, printable)]);
}

export function printHosts({ hosts, clone, services }: Blueprint, context: string | undefined): void {
  const rows = hosts.map(({ host, routed, via, request = '' }) =>
    [host, routed ? 'routed' : 'no route', via, request].map(printable),
  );
  if (rows.length > 0) print(table([['HOST', 'STATE', 'VIA', 'TRY'], ...rows]));
  if (hosts.some(({ routed }) => routed)) return;
  const target = services[0]?.spec?.ports?.[0]?.targetPort;
  const ports = clone.spec.template.spec.containers?.flatMap((container) => container.ports ?? []) ?? [];
  const port =
    typeof target === 'number' ? target : (ports.find(({ name }) => name === target) ?? ports[0])?.containerPort;
  const where = `-n ${clone.metadata?.namespace ?? ''}${context ? ` --context ${printable(context)}` : ''}`;
  print([
    'No HTTPRoute or VirtualService leads to the original, so the header does nothing. To reach the clone:',
    `  kubectl port-forward ${where} deploy/${nameOf(clone)} 8080:${port ?? 'PORT'}`,
  ]);
}
