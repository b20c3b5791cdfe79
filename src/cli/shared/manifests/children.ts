import { childId, type ChildId, type ChildName } from '../../../core/model/child.ts';
import type { ChildObject, KubeObject } from '../../../core/model/objects.ts';
import { asObject, parseJsonObject } from '../../../lib/json.ts';
import { remark } from '../output.ts';
import { childKindOf } from './check.ts';

export interface GivenChild extends ChildName {
  object: ChildObject;
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The ConfigMaps and Secrets among some manifests. Of two with one name, the later counts. */
export function childrenAmong(objects: readonly KubeObject[], defaultNamespace: string): Map<ChildId, GivenChild> {
  const children = new Map<ChildId, GivenChild>();
  for (const object of objects) {
    const kind = childKindOf(object);
    if (!kind) continue;
    const child = { kind, namespace: namespaceOf(object, defaultNamespace), name: object.metadata?.name ?? '', object };
    if (children.has(childId(child))) remark(`${childId(child)} is given more than once; the last one counts.`);
    children.set(childId(child), child);
  }
  return children;
}

export function namespaceOf(object: KubeObject, defaultNamespace: string): string {
  const given = object.metadata?.namespace ?? '';
  return given === '' ? defaultNamespace : given;
}

type Fields<T> = Readonly<Record<string, T>> | null | undefined;

/** A field goes only if the last apply set it, or if the manifest says null. */
function mergeFields<T>(live: Fields<T>, last: unknown, given: Fields<T>): Record<string, T> {
  const dropped = (key: string): boolean => Object.hasOwn(asObject(last) ?? {}, key);
  const kept = given === null ? [] : Object.entries(live ?? {}).filter(([key]) => !dropped(key));
  return Object.fromEntries(
    [...new Map([...kept, ...Object.entries(given ?? {})])].filter(([, value]) => value !== null),
  );
}

/** What server-side applies have set, in the shape of a manifest. A key that someone has since edited is theirs. */
function appliedOnServer({ metadata }: ChildObject): ChildObject {
  const entries = metadata?.managedFields ?? [];
  const keysAt = (...path: string[]): Record<string, string> => {
    const owners = (operation: string): string[] =>
      entries
        .filter((entry) => entry.operation === operation)
        .flatMap(({ fieldsV1 }) => Object.keys(path.reduce((node, step) => node?.[`f:${step}`], fieldsV1) ?? {}));
    const edited = new Set(owners('Update'));
    return Object.fromEntries(
      owners('Apply')
        .filter((field) => !edited.has(field))
        .map((field) => [field.slice('f:'.length), '']),
    );
  };
  return {
    metadata: { annotations: keysAt('metadata', 'annotations') },
    data: keysAt('data'),
    binaryData: keysAt('binaryData'),
  };
}

/** The child as `kubectl apply` would leave it. */
export function afterApply(live: ChildObject | undefined, given: ChildObject, serverSide: boolean): ChildObject {
  if (!live) return given;
  const last: ChildObject = serverSide
    ? appliedOnServer(live)
    : (parseJsonObject(live.metadata?.annotations?.[LAST_APPLIED]) ?? {});
  // Leaving out a whole map that the last apply had removes all of it, keys that others added too.
  const merge = (field: 'data' | 'binaryData'): ChildObject['data'] =>
    mergeFields(
      live[field],
      last[field],
      given[field] === undefined && last[field] && !serverSide ? null : given[field],
    );
  return {
    metadata: {
      uid: live.metadata?.uid,
      annotations: mergeFields(live.metadata?.annotations, last.metadata?.annotations, given.metadata?.annotations),
    },
    data: merge('data'),
    binaryData: merge('binaryData'),
    stringData: mergeFields(undefined, undefined, given.stringData),
  };
}
