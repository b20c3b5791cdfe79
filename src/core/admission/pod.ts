import { Annotation, Label } from '../workload/names.ts';
import type { PodObject } from '../workload/objects.ts';
import { parsePins, type Pins } from '../content/pins.ts';

export const POD_PATH = '/mutate-v1-pod';

export interface Replacement {
  op: 'replace';
  path: string;
  value: string;
}

/** Each place in a pod that names a ConfigMap, as a JSON pointer with that name. */
function configMapNames({ spec }: PodObject): [path: string, name: string | undefined][] {
  const inVolumes = (spec?.volumes ?? []).flatMap(({ configMap, projected }, v): [string, string | undefined][] => [
    [`/spec/volumes/${v}/configMap/name`, configMap?.name],
    ...(projected?.sources ?? []).map((source, s): [string, string | undefined] => [
      `/spec/volumes/${v}/projected/sources/${s}/configMap/name`,
      source.configMap?.name,
    ]),
  ]);
  const inContainers = (['initContainers', 'containers'] as const).flatMap((list) =>
    (spec?.[list] ?? []).flatMap(({ envFrom, env }, c): [string, string | undefined][] => [
      ...(envFrom ?? []).map(({ configMapRef }, e): [string, string | undefined] => [
        `/spec/${list}/${c}/envFrom/${e}/configMapRef/name`,
        configMapRef?.name,
      ]),
      ...(env ?? []).map(({ valueFrom }, e): [string, string | undefined] => [
        `/spec/${list}/${c}/env/${e}/valueFrom/configMapKeyRef/name`,
        valueFrom?.configMapKeyRef?.name,
      ]),
    ]),
  );
  return [...inVolumes, ...inContainers];
}

export function pinsOfPod({ metadata }: PodObject): Pins {
  return parsePins(
    metadata?.labels?.[Label.pinned] === undefined ? undefined : metadata.annotations?.[Annotation.pins],
  );
}

/** Swaps each name for its pin. One whose snapshot is `gone` stays live, and the label then stays `pending`. */
export function pinPod(pod: PodObject, gone: ReadonlySet<string>): Replacement[] {
  const pins = pinsOfPod(pod);
  const patch = configMapNames(pod).flatMap(([path, name]): Replacement[] => {
    const value = pins.get(name ?? '');
    return value === undefined || gone.has(value) ? [] : [{ op: 'replace', path, value }];
  });
  const value = gone.size === 0 ? 'applied' : 'pending';
  if (pins.size > 0 && pod.metadata?.labels?.[Label.pinned] !== value)
    patch.push({ op: 'replace', path: `/metadata/labels/${Label.pinned.replace('/', '~1')}`, value });
  return patch;
}
