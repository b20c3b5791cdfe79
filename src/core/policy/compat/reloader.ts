import { compilePattern, type NameMatcher } from '../../../lib/name-patterns.ts';
import { isObjectName, quote, splitList } from '../../../lib/text.ts';
import { childKinds, PROVIDER_CLASS, type ChildDigest, type ChildKind, type NamesIn } from '../../workload/child.ts';
import type { Workload } from '../../workload/workload.ts';
import type { Options } from '../options.ts';
import { podTriggers, type OptIn, type Trigger } from '../references.ts';

const MAX_PATTERNS = 100;
const MAX_MATCHES = 100_000;
export const keysByKind = {
  ConfigMap: { auto: 'configMapAuto', named: 'configMapNamed', exclude: 'configMapExclude' },
  Secret: { auto: 'secretAuto', named: 'secretNamed', exclude: 'secretExclude' },
  [PROVIDER_CLASS]: { auto: 'providerClassAuto', named: 'providerClassNamed', exclude: 'providerClassExclude' },
} as const;

// Go's ParseBool. Reading more words as true would make a switch restart workloads that Reloader never did.
const goTrue = new Set(['1', 't', 'T', 'true', 'TRUE', 'True']);
const goFalse = new Set(['', '0', 'f', 'F', 'false', 'FALSE', 'False']);

export function isTrueForReloader(value: string | undefined): boolean {
  return goTrue.has(value ?? '');
}

/** Reloader turns to the pod template only if the workload's metadata has no opt-in for this kind, not even a false one. */
export function readsFromTemplate({ annotations }: Workload, { reloaderKeys: R }: Options, kind: ChildKind): boolean {
  const { named, auto } = keysByKind[kind];
  return ![R[named], R[auto], R.auto, R.search].some((key) => key in annotations);
}

export function isPlainName(entry: string): boolean {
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
): OptIn | undefined {
  const { namespace } = workload;
  const R = options.reloaderKeys;
  const isNotIgnored = ({ switches }: ChildDigest): boolean => !switches.includes(R.ignore);
  const isMatch = (child: ChildDigest): boolean => isNotIgnored(child) && child.switches.includes(R.match);
  const optIn: OptIn = { triggers: [], patterns: {}, mayHold: false, needsStamp: false, adoptsPods: true };
  const add = (trigger: Trigger, appliesTo: Trigger['appliesTo']): void => {
    const ignoresCreate = trigger.ignoresCreate ?? !options.reloadOnCreate;
    optIn.triggers.push({
      ...trigger,
      appliesTo,
      adoptsPods: true,
      ignoresCreate,
      ignoresDelete: trigger.ignoresDelete ?? !options.reloadOnDelete,
    });
  };
  let optedIn = false;
  const read = podTriggers(workload, options);

  for (const kind of options.csi ? ([...childKinds, PROVIDER_CLASS] as const) : childKinds) {
    const own = keysByKind[kind];
    const keys = { auto: R[own.auto], named: R[own.named], exclude: R[own.exclude] };
    const annotations = readsFromTemplate(workload, options, kind)
      ? workload.templateAnnotations
      : workload.annotations;
    const switches = [R.auto, keys.auto].map((key) => {
      const value = annotations[key] ?? '';
      if (!goTrue.has(value) && !goFalse.has(value)) {
        problems.push(`${key} is ${quote(value)}, which Reloader and swell take for false`);
      }
      return value;
    });
    const auto = switches.some(isTrueForReloader);
    const byFlag = options.autoReloadAll && switches.every((value) => value === '') && read.length > 0;
    const search = annotations[R.search] === 'true';
    const named = splitList(annotations[keys.named]);
    optedIn ||= auto || byFlag || search || named.length > 0;

    const excluded = new Set(splitList(workload.annotations[keys.exclude]));
    const plain = new Set(named.filter(isPlainName));
    const names = new Set(plain);
    const matchers = matchersOf(
      keys.named,
      named.filter((entry) => !isPlainName(entry)),
      problems,
    );
    if (matchers.length > 0) {
      const matches: NameMatcher = (name) => !excluded.has(name) && matchers.some((matcher) => matcher(name));
      optIn.patterns[kind] = matches;
      const candidates = [...namesIn(kind, namespace)];
      if (candidates.length * matchers.length <= MAX_MATCHES)
        for (const name of candidates.filter(matches)) names.add(name);
      else
        optIn.pastLimit = `its ${matchers.length} regular expressions against ${candidates.length} names are over the limit of ${MAX_MATCHES} matches`;
    }
    for (const name of names)
      add({ kind, namespace, name, byPattern: !plain.has(name), excluded: excluded.has(name) }, isNotIgnored);
    if (!auto && !byFlag && !search) continue;
    for (const use of read) {
      const appliesTo = auto || byFlag ? isNotIgnored : isMatch;
      if (use.kind === kind) add({ ...use, excluded: excluded.has(use.name) }, appliesTo);
    }
  }
  return optedIn ? optIn : undefined;
}

/** Whether it tells Reloader to leave it be. */
export function declinesReloader({ annotations }: Workload, { reloaderKeys }: Options): boolean {
  return goFalse.has(annotations[reloaderKeys.auto] ?? 'unset');
}
