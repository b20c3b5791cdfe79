import { isUtf8 } from 'node:buffer';
import { structuredPatch } from 'diff';
import { digestChild, valuesOf } from '../../core/workload/child.ts';
import type { ChildObject } from '../../core/workload/objects.ts';
import { workloadLabel, type Workload } from '../../core/workload/workload.ts';
import { isAbsentPin, isSnapshotOf, parsePins, type Pins, type WantedSnapshot } from '../../core/content/pins.ts';
import { fullHistory } from '../../core/rollout/history.ts';
import { readState } from '../../core/stored/codec.ts';
import type { Client } from '../../kube/client.ts';
import { resources } from '../../kube/resources.ts';
import { printable, quote } from '../../lib/text.ts';
import { diffTone } from './output.ts';

/** Past this many differing lines, finding the shortest diff takes too long, and the whole value is shown as replaced. */
const MAX_EDITS = 2000;

export interface Side {
  name: string;
  /** Unset if it does not exist. */
  object?: ChildObject;
}

function hunksOf(before: string, after: string): string[] {
  const lines = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));
  // Most values have no line break at their end, which is worth a mention only if that is all that differs.
  const [a, b] = [before, after].map((text) =>
    lines(text)
      .map((line) => `${line}\n`)
      .join(''),
  );
  const patch =
    a === b
      ? structuredPatch('', '', before, after)
      : structuredPatch('', '', a ?? '', b ?? '', '', '', { context: 3, maxEditLength: MAX_EDITS });
  const whole = (): string[] => [...lines(before).map((line) => `-${line}`), ...lines(after).map((line) => `+${line}`)];
  const hunks = patch?.hunks ?? [
    { oldStart: 1, oldLines: lines(before).length, newStart: 1, newLines: lines(after).length, lines: whole() },
  ];
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  return hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
}

/** A unified diff of two ConfigMaps, with each key as a file. It is never given a Secret. */
export function diffConfigMaps(from: Side, to: Side): string[] {
  const [before, after] = [valuesOf('ConfigMap', from.object ?? {}), valuesOf('ConfigMap', to.object ?? {})];
  return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((key) => {
    const [a, b] = [before.get(key), after.get(key)];
    if (a && b?.equals(a)) return [];
    const [old, now] = [a ? `${from.name}/${key}` : '/dev/null', b ? `${to.name}/${key}` : '/dev/null'];
    if ([a, b].some((value) => value && (!isUtf8(value) || value.includes(0))))
      return `Binary files ${old} and ${now} differ`;
    const lines = [`--- ${old}`, `+++ ${now}`, ...hunksOf(a?.toString() ?? '', b?.toString() ?? '')];
    return lines.map((line) => diffTone(line.split('\t').map(printable).join('\t')));
  });
}

export async function liveSide(client: Client, namespace: string, name: string): Promise<Side> {
  return { name, object: await client.get<ChildObject>({ resource: resources.ConfigMap, namespace, name }) };
}

export async function snapshotSide(client: Client, { namespace, source, name }: WantedSnapshot): Promise<Side> {
  if (isAbsentPin(source, name)) return { name };
  const side = await liveSide(client, namespace, name);
  if (side.object && isSnapshotOf(source, name, digestChild('ConfigMap', side.object))) return side;
  throw new Error(
    side.object
      ? `${name} is not a snapshot of configmap/${source}`
      : `the snapshot ${name} of configmap/${source} is gone`,
  );
}

/** The pins that the workload had at a revision of `swell history`. */
export function pinsAt(workload: Workload, revision: string): Pins {
  const found = fullHistory(readState(workload)).find(({ number }) => String(number) === revision.trim());
  const history = `swell history ${workloadLabel(workload)} -n ${workload.namespace}`;
  if (!found) throw new Error(`${workloadLabel(workload)} has no revision ${quote(revision)}. See: ${history}`);
  if (found.pins === undefined) throw new Error(`revision ${found.number} was not pinned, so its content was not kept`);
  return parsePins(found.pins);
}
