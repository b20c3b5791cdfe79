// The kinds of workload that this process has met. The core is handed their rows, and keeps no list of its own.
import { builtInKinds, customKind, groupOf, kindOf, type KindRow, type WorkloadKind } from '../core/workload/kinds.ts';
import type { KubeObject } from '../core/workload/objects.ts';

/** Custom kinds are added as they become known, and stay: keys and pods name a kind long after it was found. */
const rows = new Map(builtInKinds.map((row) => [row.kind, row]));

export function rowOf(kind: WorkloadKind): KindRow {
  const row = rows.get(kind);
  if (!row) throw new Error(`swell does not know the kind ${kind}`);
  return row;
}

export function knownKinds(): KindRow[] {
  return [...rows.values()];
}

export function knownKindOf(type: KubeObject): KindRow | undefined {
  return kindOf(type, knownKinds());
}

/** Gives the row of a custom kind. One that is known already keeps its row, with the version that is served now. */
export function addKind(found: Pick<KindRow, 'apiVersion' | 'kind' | 'plural'> & { short?: string }): KindRow {
  const { apiVersion, plural, short = plural } = found;
  const custom = `${plural}.${groupOf(apiVersion)}`;
  const known = knownKinds().find((row) => row.custom === custom);
  if (known) return Object.assign(known, { apiVersion, short });
  const kind = rows.has(found.kind) ? `${found.kind}.${groupOf(apiVersion)}` : found.kind;
  const row = customKind({ apiVersion, kind, plural, short }, custom);
  rows.set(kind, row);
  return row;
}

/** Learns one of these custom kinds from an object of it. With no cluster to ask, the plural is guessed. */
export function learnKind(names: readonly string[], type: KubeObject, plural?: string): void {
  const { apiVersion = '', kind = '' } = type;
  if (names.length === 0 || knownKindOf(type)) return;
  const word = kind.toLowerCase();
  const plurals = plural === undefined ? [`${word}s`, `${word}es`, word.replace(/y$/, 'ies')] : [plural];
  const named = plurals.find((one) => names.includes(`${one}.${groupOf(apiVersion)}`));
  if (named !== undefined) addKind({ apiVersion, kind, plural: named });
}

export function enabledKinds(argoRollouts: boolean, customKinds: readonly string[] = []): KindRow[] {
  return knownKinds().filter(({ isArgo, custom }) => (custom ? customKinds.includes(custom) : argoRollouts || !isArgo));
}
