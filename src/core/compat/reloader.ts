import { childKinds, type ChildKind } from '../model/child.ts';
import { compilePattern, type NameMatcher } from '../../lib/name-patterns.ts';
import { ReloaderAnnotation as R } from '../model/names.ts';
import type { Options } from '../policy/options.ts';
import { triggerFor, type Trigger } from '../policy/references.ts';
import { isObjectName, quote, splitList } from '../../lib/text.ts';
import type { Workload } from '../model/workload.ts';

/** The names of the children of one kind that exist in a namespace. */
export type NamesIn = (kind: ChildKind, namespace: string) => Iterable<string>;

export interface ReloaderReading {
  triggers: Trigger[];
  /** For each kind with a regular expression in its named list: which names the list takes in. */
  patterns: Partial<Record<ChildKind, NameMatcher>>;
}

const MAX_PATTERNS = 100;
const keysByKind = {
  ConfigMap: { auto: R.configMapAuto, named: R.configMapNamed, exclude: R.configMapExclude },
  Secret: { auto: R.secretAuto, named: R.secretNamed, exclude: R.secretExclude },
} as const;

// Go's ParseBool. Reading more words as true would make a switch restart workloads that Reloader never did.
const goTrue = new Set(['1', 't', 'T', 'true', 'TRUE', 'True']);
const goFalse = new Set(['', '0', 'f', 'F', 'false', 'FALSE', 'False']);

function isPlainName(entry: string): boolean {
  return isObjectName(entry) && !entry.includes('.');
}

function matchersOf(annotation: string, entries: readonly string[], problems: string[]): NameMatcher[] {
  if (entries.length > MAX_PATTERNS) {
    problems.push(`${annotation} has over ${MAX_PATTERNS} regular expressions; the rest are skipped`);
  }
  return entries.slice(0, MAX_PATTERNS).flatMap((entry) => {
    const matcher = compilePattern(entry);
    if (typeof matcher !== 'string') return [matcher];
    problems.push(`${annotation}: ${quote(entry)} is not a usable regular expression (${matcher}), and is skipped`);
    return [];
  });
}

/** What Reloader's annotations ask for, or nothing if they do not opt the workload in. */
export function readReloader(
  workload: Workload,
  options: Options,
  namesIn: NamesIn,
  problems: string[],
): ReloaderReading | undefined {
  const { namespace } = workload;
  const reading: ReloaderReading = { triggers: [], patterns: {} };
  let optedIn = false;

  for (const kind of childKinds) {
    const keys = keysByKind[kind];
    const onWorkload = [keys.named, keys.auto, R.auto, R.search].some((key) => key in workload.annotations);
    const annotations = onWorkload ? workload.annotations : workload.templateAnnotations;
    const switches = [R.auto, keys.auto].map((key) => {
      const value = annotations[key] ?? '';
      if (!goTrue.has(value) && !goFalse.has(value)) {
        problems.push(`${key} is ${quote(value)}, which Reloader and swell take for false`);
      }
      return value;
    });
    const auto = switches.some((value) => goTrue.has(value));
    const byFlag =
      options.autoReloadAll && switches.every((value) => value === '') && workload.podReferences.length > 0;
    const search = annotations[R.search] === 'true';
    const named = splitList(annotations[keys.named]);
    optedIn ||= auto || byFlag || search || named.length > 0;

    const excluded = new Set(splitList(workload.annotations[keys.exclude]));
    const names = new Set(named.filter(isPlainName));
    const matchers = matchersOf(
      keys.named,
      named.filter((entry) => !isPlainName(entry)),
      problems,
    );
    if (matchers.length > 0) {
      const matches: NameMatcher = (name) => !excluded.has(name) && matchers.some((matcher) => matcher(name));
      reading.patterns[kind] = matches;
      for (const name of namesIn(kind, namespace)) if (matches(name)) names.add(name);
    }
    for (const name of names) {
      if (!excluded.has(name)) reading.triggers.push({ kind, namespace, name, source: 'reloader' });
    }
    if (!auto && !byFlag && !search) continue;
    for (const use of workload.podReferences) {
      if (use.kind !== kind || excluded.has(use.name)) continue;
      reading.triggers.push(triggerFor(use, namespace, auto || byFlag ? 'reloader' : 'search'));
    }
  }
  return optedIn ? reading : undefined;
}
