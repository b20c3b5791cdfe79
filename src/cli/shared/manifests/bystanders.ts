// A folder in a GitOps repository holds much that is never applied as it stands. These rules tell it from manifests.
import { basename, dirname, resolve, sep } from 'node:path';
import { asObject, asObjects, asStrings } from '../../../lib/json.ts';

export const reasons = {
  other: 'not Kubernetes manifests',
  template: 'templates; to include them, pipe in the output of helm template',
  kustomize: 'input for kustomize; to include it, pipe in the output of kubectl kustomize',
};

export function isKustomizationFile(path: string): boolean {
  return /^kustomization\.ya?ml$/i.test(basename(path));
}

/** Flux has a kind of the same name in another group, which is a real object. */
export function isKustomizeConfig(value: unknown): boolean {
  const { apiVersion } = asObject(value) ?? {};
  return typeof apiVersion === 'string' && apiVersion.startsWith('kustomize.config.k8s.io/');
}

/** The files that a kustomization uses as something other than resources. A patch looks just like a manifest. */
export function kustomizeInputs(path: string, kustomization: unknown): string[] {
  const fields = asObject(kustomization) ?? {};
  const entries = (...names: string[]): Record<string, unknown>[] => names.flatMap((name) => asObjects(fields[name]));
  return asStrings([
    ...['patches', 'patchesStrategicMerge', 'transformers', 'generators'].flatMap((name) => fields[name]),
    ...entries('patches', 'patchesJson6902').map((patch) => patch.path),
    ...entries('helmCharts').map((chart) => chart.valuesFile),
    ...entries('configMapGenerator', 'secretGenerator')
      .flatMap(({ files }) => asStrings(files))
      .map((file) => file.replace(/^[^=]*=/, '')),
  ]).map((file) => resolve(dirname(path), file));
}

/** Whether a document was meant for a cluster, even if it is broken. Chart.yaml has an apiVersion, and values a kind. */
export function meantAsManifest(path: string, value: unknown): boolean {
  const { apiVersion, kind, metadata, items } = asObject(value) ?? {};
  if (asObject(metadata)) return Boolean(apiVersion ?? kind);
  if (kind === 'List' && Array.isArray(items)) return true;
  return Boolean(apiVersion && kind) && !/values/i.test(basename(path));
}

/** The same for a file that cannot be parsed. */
export function resemblesManifest(text: string): boolean {
  const has = (field: string): boolean => new RegExp(`(^|[{,])[ \\t]*["']?${field}["']?[ \\t]*:`, 'm').test(text);
  return ['apiVersion', 'kind', 'metadata'].filter(has).length >= 2;
}

/** A chart's template may well be valid YAML, if all its actions are in quotes. */
export function isChartTemplate(path: string, text: string, files: ReadonlySet<string>): boolean {
  const steps = resolve(path).split(sep);
  const beginsTemplates = (step: string, index: number): boolean =>
    step === 'templates' && files.has([...steps.slice(0, index), 'Chart.yaml'].join(sep));
  return steps.some(beginsTemplates) && text.includes('{{');
}

/**
 * Whether a fault comes from a template's syntax. Braces just anywhere do not show that, since manifests carry
 * templates for Prometheus and others in their strings.
 */
export function failsAsTemplate(text: string, lineOfFault: number): boolean {
  const line = text.split('\n', lineOfFault + 1).at(-1) ?? '';
  return /^[^"'#]*\{[{%]/.test(line) || /^\{[{%]|\{\{[^}\n]{0,200}\.(Values|Release|Chart)\b/m.test(text);
}
