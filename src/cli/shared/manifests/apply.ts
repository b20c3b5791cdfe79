import type { ChildObject } from '../../../core/workload/objects.ts';
import { asObject, parseJsonObject } from '../../../lib/json.ts';
import { Multimap } from '../../../lib/multimap.ts';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

type Fields<T> = Readonly<Record<string, T>> | null | undefined;

/** A field goes only if the last apply set it, or if the manifest says null. */
export function mergeFields<T>(live: Fields<T>, last: unknown, given: Fields<T>): Record<string, T> {
  const dropped = (key: string): boolean => Object.hasOwn(asObject(last) ?? {}, key);
  const kept = given === null ? [] : Object.entries(live ?? {}).filter(([key]) => !dropped(key));
  return Object.fromEntries(
    [...new Map([...kept, ...Object.entries(given ?? {})])].filter(([, value]) => value !== null),
  );
}

/** For each key of one map, the field managers that own it. */
function ownersOf({ metadata }: ChildObject, path: readonly string[]): Multimap {
  const owners = new Multimap();
  for (const { manager = '', operation, fieldsV1 } of metadata?.managedFields ?? []) {
    const fields = path.reduce((node, step) => node?.[`f:${step}`], fieldsV1) ?? {};
    // An Update is another owner than an Apply of the same name.
    for (const field of Object.keys(fields).filter((one) => one.startsWith('f:')))
      owners.add(field.slice(2), operation === 'Apply' ? manager : `${manager} `);
  }
  return owners;
}

/** The first apply on the server takes over what was applied on the client, and with it the annotation that says what. */
function isOwn(live: ChildObject, manager: string, inherits = true): (owner: string) => boolean {
  const clientSide = ownersOf(live, ['metadata', 'annotations']).get(LAST_APPLIED);
  return (owner) => owner === manager || (inherits && owner.endsWith(' ') && clientSide.has(owner));
}

/** What this manager alone owns, and so removes by leaving it out, in the shape of a manifest. */
function appliedOnServer(live: ChildObject, manager: string): ChildObject {
  const keysAt = (...path: string[]): Record<string, string> => {
    const owners = ownersOf(live, path);
    return Object.fromEntries(
      [...owners.keys()].filter((key) => [...owners.get(key)].every(isOwn(live, manager))).map((key) => [key, '']),
    );
  };
  return {
    metadata: { annotations: keysAt('metadata', 'annotations'), labels: keysAt('metadata', 'labels') },
    data: keysAt('data'),
    binaryData: keysAt('binaryData'),
  };
}

/** The keys to which an apply on the server gives other values than another manager has, each with that manager. */
export function conflictsOf(live: ChildObject, given: ChildObject, manager: string): string[] {
  return (['data', 'binaryData'] as const).flatMap((field) => {
    const owners = ownersOf(live, [field]);
    return Object.entries(given[field] ?? {}).flatMap(([key, value]) => {
      // The API server spares only kubectl's own manager the conflicts with an apply on the client.
      const other = [...owners.get(key)].find((owner) => !isOwn(live, manager, manager === 'kubectl')(owner));
      return other !== undefined && live[field]?.[key] !== value ? `${key} (${other.trim()})` : [];
    });
  });
}

/** The child as `kubectl apply` would leave it. With a field manager, it is an apply on the server. */
export function afterApply(
  live: ChildObject | undefined,
  given: ChildObject,
  manager: string | undefined,
): ChildObject {
  if (!live) return given;
  const serverSide = manager !== undefined;
  const last: ChildObject = serverSide
    ? appliedOnServer(live, manager)
    : (parseJsonObject(live.metadata?.annotations?.[LAST_APPLIED]) ?? {});
  // Leaving out a whole map that the last apply had removes all of it, keys that others added too.
  const merge = <T>(mapOf: (object: ChildObject) => Fields<T>): Record<string, T> =>
    mergeFields(
      mapOf(live),
      mapOf(last),
      mapOf(given) === undefined && mapOf(last) && !serverSide ? null : mapOf(given),
    );
  return {
    metadata: {
      uid: live.metadata?.uid,
      annotations: mergeFields(live.metadata?.annotations, last.metadata?.annotations, given.metadata?.annotations),
      labels: merge(({ metadata }) => metadata?.labels),
    },
    data: merge(({ data }) => data),
    binaryData: merge(({ binaryData }) => binaryData),
    stringData: mergeFields(undefined, undefined, given.stringData),
  };
}
