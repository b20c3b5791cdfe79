import { stringify } from 'yaml';
import type { ClusterSettings } from '../../cluster/cluster.ts';
import { Scope } from '../../cluster/scope.ts';
import { WorkloadCache } from '../../cluster/workload-cache.ts';
import { childKinds, childLabel, digestChild, type ChildState } from '../../core/child.ts';
import { isHeld } from '../../core/hold.ts';
import { enabledKinds, kindOf } from '../../core/kinds.ts';
import type { KubeObject } from '../../core/objects.ts';
import {
  beginReview,
  requestOf,
  respond,
  type AdmissionRequest,
  type Reviewed,
  type Surroundings,
} from '../../core/review.ts';
import { printable } from '../../core/text.ts';
import { childCells, reportChildren, type ChildReport } from '../child-report.ts';
import { clusterSettings, decisionFlags } from '../decision-flags.ts';
import { choice, parseCommandLine, toggle } from '../flag.ts';
import { childrenAmong, namespaceOf } from '../manifests/children.ts';
import { fileFlags, readManifests } from '../manifests/read.ts';
import { print, printItems, remark, tone, tree } from '../output.ts';
import { connect, connectionFlags } from '../session.ts';
import { Snapshot } from '../snapshot.ts';

export const usage = {
  name: 'swell review',
  summary: 'Shows what the webhook would do to manifests or an AdmissionReview. It needs no cluster.',
  operands: '-f FILE...',
  flags: {
    ...fileFlags,
    output: {
      ...choice(
        ['yaml', 'json'],
        'yaml: the manifests as admitted; json: a summary, or the response to an AdmissionReview',
      ),
      short: 'o',
    },
    live: toggle('look up in the cluster the children that are not in the files'),
    strict: toggle('exit 1 if there is a warning'),
    ...connectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell review -f examples/
  helm template shop ./chart | swell review -n shop --strict -f -
  swell review --live -f deployment.yaml -o yaml`,
};

interface Outcome extends Reviewed {
  object: KubeObject;
  request: AdmissionRequest;
}

interface Item {
  kind: string;
  namespace: string;
  name: string;
  result: 'stamped' | 'held' | 'recorded' | 'unchanged';
  stamp: string | null;
  children: ChildReport[];
  warnings: string[];
}

function isReview({ kind }: KubeObject): boolean {
  return kind === 'AdmissionReview';
}

function requestFor(object: KubeObject, namespace: string): AdmissionRequest {
  if (!isReview(object)) return { uid: '', operation: 'CREATE', namespace: namespaceOf(object, namespace), object };
  const request = requestOf(object);
  if (!request) throw new Error('an AdmissionReview has to be admission.k8s.io/v1, and have a request with a uid');
  return request;
}

async function reviewAll(
  objects: readonly KubeObject[],
  namespace: string,
  settings: ClusterSettings,
  live: Snapshot | undefined,
): Promise<Outcome[]> {
  const given = childrenAmong(objects, namespace);
  const kinds = enabledKinds(settings.argoRollouts);
  const workloads = new WorkloadCache(settings.options, () => undefined);
  for (const object of objects) {
    const row = kindOf(object, kinds);
    if (row)
      workloads.sink(row.kind).put(
        {
          ...object,
          metadata: { ...object.metadata, namespace: namespaceOf(object, namespace), resourceVersion: undefined },
        },
        'LISTED',
      );
  }
  await live?.loadScope();
  // With no cluster there are no labels to select namespaces by.
  const { watches } = live?.scope ?? new Scope({ ...settings, namespaceSelector: undefined });
  const around: Surroundings = {
    options: settings.options,
    kinds,
    watches,
    linked: workloads.linked,
    namesIn: (kind, where) => [
      ...(live?.namesIn(kind, where) ?? []),
      ...[...given.values()]
        .filter((child) => child.kind === kind && child.namespace === where)
        .map(({ name }) => name),
    ],
  };

  const outcomes: Outcome[] = [];
  for (const object of objects) {
    const request = requestFor(object, namespace);
    if (settings.options.reloader && kindOf(request.object ?? {}, kinds)) {
      await live?.loadNames(request.namespace ?? namespace, {
        patterns: Object.fromEntries(childKinds.map((kind) => [kind, () => true])),
      });
    }
    const { wanted, finish } = beginReview(request, around);
    await live?.loadChildren(wanted.filter(({ id }) => !given.has(id)));
    const children = wanted.map(({ id, kind, namespace: where }): [string, ChildState] => {
      const child = given.get(id);
      return [
        id,
        !watches(where) ? 'unwatched' : child ? digestChild(kind, child.object) : (live?.children.get(id) ?? 'absent'),
      ];
    });
    outcomes.push({ object, request, ...finish(new Map(children)) });
  }
  return outcomes;
}

function itemOf({ request, marks, decision, warnings }: Outcome): Item {
  const { kind = '', metadata } = request.object ?? {};
  const children = reportChildren(decision);
  // A stamp that leaves out a child which the user may not read is not the one that the webhook would give.
  const stamp = children.some(({ state }) => state === 'unknown') ? null : (marks?.stamp ?? null);
  const result = marks && isHeld(marks) ? 'held' : !marks?.record ? 'unchanged' : marks.stamp ? 'stamped' : 'recorded';
  return {
    kind,
    namespace: request.namespace ?? '',
    name: metadata?.name ?? metadata?.generateName ?? '',
    result,
    stamp,
    children,
    warnings,
  };
}

function labelOf({ kind, name }: Item): string {
  return printable(`${kind.toLowerCase()}/${name}`);
}

function printOutcomes(
  outcomes: readonly Outcome[],
  items: readonly Item[],
  output: 'yaml' | 'json' | undefined,
): void {
  const reviews = outcomes.filter(({ object }) => isReview(object));
  if (output === 'json' && reviews.length > 0)
    print(reviews.map((outcome) => JSON.stringify(respond(outcome.request, outcome))));
  else if (output === 'json') printItems(items);
  else if (output === 'yaml') {
    const documents = outcomes.map(({ admitted, request }) => admitted ?? request.object);
    // Quoted so that YAML 1.1, which kubectl reads, and YAML 1.2 agree on every value.
    print(
      documents.map(
        (document) =>
          `---\n${stringify(document, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 }).replace(/\n$/, '')}`,
      ),
    );
  } else {
    if (items.length === 0) remark('There is no workload in the input.');
    for (const item of items) {
      const detail = item.result === 'stamped' ? ` ${item.stamp ?? '(the stamp is not known)'}` : '';
      const branches = item.children.map((child) => [
        printable(childLabel(child, item.namespace)),
        ...childCells(child),
      ]);
      print(tree(`${labelOf(item)} in ${printable(item.namespace)}: ${tone(item.result)}${detail}`, branches));
    }
  }
}

export async function run(argv: readonly string[]): Promise<number> {
  const { values, operands = [] } = parseCommandLine(usage, argv) ?? {};
  if (!values) return 0;
  const settings = clusterSettings(values);
  const objects = await readManifests([...values.filename, ...operands], values.recursive);
  if (objects.length === 0) throw new Error('there is no object in the input');
  const session = values.live ? connect(values) : undefined;
  const live = session && new Snapshot(session.client, settings);

  const outcomes = await reviewAll(objects, session?.namespace ?? values.namespace ?? 'default', settings, live);
  const items = outcomes
    .filter(({ object, admitted, warnings }) => isReview(object) || admitted !== undefined || warnings.length > 0)
    .map(itemOf);
  printOutcomes(outcomes, items, values.output);
  const warnings = [
    ...items.flatMap((item) => item.warnings.map((warning) => `${labelOf(item)}: ${warning}`)),
    ...(live?.notes ?? []),
  ];
  for (const warning of warnings) remark(`Warning: ${warning}`);
  return Number(values.strict && warnings.length > 0);
}
