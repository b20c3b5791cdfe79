import { join } from 'node:path';
import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { parseAllDocuments } from 'yaml';
import { pathTo, type Api, type Json } from './api.ts';
import { execute, succeed, temporaryFolder, type Finished } from './processes.ts';
import { programPath, ROOT } from './programs.ts';

export const CHART = join(ROOT, 'charts', 'swell');
let home: string | undefined;

/** The values go in on standard input. */
export function helm(
  version: 'helm3' | 'helm4',
  args: readonly string[],
  values?: object,
  kubeconfig?: string,
): Promise<Finished> {
  home ??= temporaryFolder();
  const env = {
    HELM_CACHE_HOME: home,
    HELM_CONFIG_HOME: home,
    HELM_DATA_HOME: home,
    KUBECACHEDIR: home,
    ...(kubeconfig && { KUBECONFIG: kubeconfig }),
  };
  return execute(programPath(version, 'helm'), [...args, ...(values ? ['--values', '-'] : [])], {
    input: JSON.stringify(values ?? {}),
    env,
  });
}

export function parseManifests(text: string): Json[] {
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

export async function renderChart(
  release: string,
  namespace: string,
  values: object = {},
  chart = CHART,
): Promise<Json[]> {
  const text = await succeed(helm('helm4', ['template', release, chart, '--namespace', namespace], values));
  // Each installation renders the chart, and this parser takes a fraction of the other's time.
  return loadAll(text, null, { schema: CORE_SCHEMA }).filter(Boolean);
}

export function findKind(objects: readonly Json[], kind: string): Json {
  return objects.find((object) => object.kind === kind);
}

export function containerOf(objects: readonly Json[], kind = 'Deployment'): Json {
  return findKind(objects, kind).spec.template.spec.containers[0];
}

/** The webhook configurations of the release `swell` in this namespace. */
export async function installedWebhooks(api: Api, namespace: string): Promise<Json[]> {
  const { kind, apiVersion, items } = await api.call('GET', pathTo('MutatingWebhookConfiguration'));
  return items
    .filter(({ metadata }: Json) => `${String(metadata.name)}.`.startsWith(`swell.${namespace}.`))
    .map((item: Json) => ({ kind: kind.replace(/List$/, ''), apiVersion, ...item }));
}

export async function tokenFor(api: Api, account: Json): Promise<string> {
  const path = `${pathTo('ServiceAccount', account.metadata.namespace, account.metadata.name)}/token`;
  return (await api.call('POST', path, { spec: { expirationSeconds: 86_400 } })).status.token;
}

/** Creates the chart's ServiceAccount and its rights, with the policy that confines them, and gives a token for it. */
export async function grantChartRights(api: Api, objects: readonly Json[]): Promise<string> {
  for (const object of objects)
    if (/^ServiceAccount$|Role|^ValidatingAdmissionPolicy/.test(object.kind)) await api.create(object);
  return tokenFor(api, findKind(objects, 'ServiceAccount'));
}
