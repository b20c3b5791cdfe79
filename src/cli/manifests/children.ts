import { childId, type ChildId, type ChildName } from '../../core/child.ts';
import { asObject, parseJsonObject } from '../../core/json.ts';
import type { ChildObject, KubeObject } from '../../core/objects.ts';
import { childKindOf } from './check.ts';

export interface GivenChild extends ChildName {
  object: ChildObject;
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The ConfigMaps and Secrets among some manifests. Of two with one name, the later counts. */
export function childrenAmong(objects: readonly KubeObject[], defaultNamespace: string): Map<ChildId, GivenChild> {
  return new Map(
    objects.flatMap((object) => {
      const kind = childKindOf(object);
      const child = kind && {
        kind,
        namespace: namespaceOf(object, defaultNamespace),
        name: object.metadata?.name ?? '',
        object,
      };
      return child ? [[childId(child), child] as const] : [];
    }),
  );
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

/** The child as `kubectl apply` would leave it. */
export function afterApply(live: ChildObject | undefined, given: ChildObject): ChildObject {
  if (!live) return given;
  const last: ChildObject = parseJsonObject(live.metadata?.annotations?.[LAST_APPLIED]) ?? {};
  // Leaving out a whole map that the last apply had removes all of it, keys that others added too.
  const merge = (field: 'data' | 'binaryData'): ChildObject['data'] =>
    mergeFields(live[field], last[field], given[field] === undefined && last[field] ? null : given[field]);
  return {
    metadata: {
      annotations: mergeFields(live.metadata?.annotations, last.metadata?.annotations, given.metadata?.annotations),
    },
    data: merge('data'),
    binaryData: merge('binaryData'),
    stringData: mergeFields(undefined, undefined, given.stringData),
  };
}
