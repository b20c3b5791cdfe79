import { ReloaderAnnotation, type ReloaderKeys } from '../../../core/workload/names.ts';
import { expected, UsageError, withDefault, type Flag, type Values } from './flag.ts';

const renames = {
  'auto-annotation': 'auto',
  'configmap-auto-annotation': 'configMapAuto',
  'secret-auto-annotation': 'secretAuto',
  'configmap-annotation': 'configMapNamed',
  'secret-annotation': 'secretNamed',
  'auto-search-annotation': 'search',
  'search-match-annotation': 'match',
  'ignore-annotation': 'ignore',
  'pause-deployment-annotation': 'pausePeriod',
} as const;
type Rename = keyof typeof renames;
const pairs = Object.entries(renames) as [Rename, keyof ReloaderKeys][];

function annotationKey(text: string): string {
  return /^([a-z0-9.-]+\/)?[a-z0-9][\w.-]*$/i.test(text) ? text : expected('the name of an annotation');
}

/** Reloader's flags that rename its annotations. The help would be twice as long with them. */
export const renameFlags = Object.fromEntries(
  pairs.map(([name, key]) => [
    name,
    { ...withDefault('key', ReloaderAnnotation[key], '', annotationKey), hidden: true },
  ]),
) as Record<Rename, Flag<string>>;

export function reloaderKeysOf(values: Values<typeof renameFlags> & { reloader: boolean }): ReloaderKeys {
  const renamed = pairs.filter(([name, key]) => values[name] !== ReloaderAnnotation[key]);
  if (renamed[0] && !values.reloader) throw new UsageError(`--${renamed[0][0]} needs --reloader`);
  if (renamed.length === 0) return ReloaderAnnotation;
  return { ...ReloaderAnnotation, ...Object.fromEntries(renamed.map(([name, key]) => [key, values[name]])) };
}
