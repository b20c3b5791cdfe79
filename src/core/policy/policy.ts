import { parseWindow, type Window } from '../../lib/cron-window.ts';
import { parseDuration } from '../../lib/duration.ts';
import { isObjectName, parseBoolean, printable, quote, splitList } from '../../lib/text.ts';
import { restartsInPlace } from '../compat/argo.ts';
import { readOptIn, type OptIn } from '../compat/opt-in.ts';
import { parseChildKind, type NamesIn } from '../model/child.ts';
import { kinds } from '../model/kinds.ts';
import { Annotation, ReloaderAnnotation } from '../model/names.ts';
import type { OwnedFields } from '../model/owned-fields.ts';
import { isUpdatedInPlace } from '../model/pod-references.ts';
import type { Workload } from '../model/workload.ts';
import { isAbsentPin, parsePins } from '../state/pins.ts';
import { readRecord } from '../state/record.ts';
import { readRollout } from '../state/rollout.ts';
import type { Options } from './options.ts';
import { bareReference, mergeReferences, type Exclusion, type Reference } from './references.ts';

/** What a workload's annotations ask of swell, whichever controller they were written for. */
export interface Policy extends Pick<OptIn, 'patterns' | 'mayHold' | 'needsStamp'> {
  optedIn: boolean;
  references: Reference[];
  /** The snapshots that its pins name, and those of its last good template. */
  snapshots: Reference[];
  pinned: boolean;
  rollsBack: boolean;
  bake: number;
  problems: string[];
  restartsInPlace: boolean;
  paused: boolean;
  settle: number;
  /** Counted from the first change, and not extended by later ones. */
  delay: number;
  stage?: number;
  window?: Window;
  /** An annotation that is meant to restrain rollouts cannot be read, so none may start. */
  unreadableGate?: string;
}

export const MAX_CHILDREN = 1000;

type Parser<T> = (text: string) => T | undefined;

const onWorkloads = new Set<string>([
  Annotation.optIn,
  Annotation.extraConfigMaps,
  Annotation.extraSecrets,
  Annotation.hold,
  Annotation.settle,
  Annotation.stage,
  Annotation.bake,
  Annotation.pin,
  Annotation.rollback,
  Annotation.paused,
  Annotation.window,
  Annotation.exclude,
]);

function misplaced(workload: Workload): string[] {
  const ours = (key: string): boolean => /^swell\//i.test(key);
  const forChildren = (key: string): boolean => key === Annotation.ignore || key === Annotation.shareWith;
  return [
    ...Object.keys(workload.annotations)
      .filter((key) => (ours(key) || /^wave\.pusher\.com\//i.test(key)) && !onWorkloads.has(key))
      .map((key) =>
        forChildren(key)
          ? `${key} has no effect on a workload: it goes on a ConfigMap or Secret`
          : `${quote(key)} is not an annotation that swell knows`,
      ),
    ...Object.keys(workload.templateAnnotations)
      .filter(ours)
      .map((key) => `${quote(key)} is on the pod template, where it has no effect: move it to the workload's metadata`),
  ];
}

function readExclusions(workload: Workload, problems: string[]): Exclusion[] {
  return splitList(workload.annotations[Annotation.exclude]).flatMap((entry) => {
    const [word = '', name = '', key, ...rest] = entry.split('/').map((part) => part.trim());
    const kind = parseChildKind(word);
    if (kind && isObjectName(name.toLowerCase()) && key !== '' && rest.length === 0) {
      return [{ kind, name: name.toLowerCase(), key }];
    }
    problems.push(
      `${Annotation.exclude}: ${quote(entry)} is not configmap/NAME[/KEY] or secret/NAME[/KEY], and is skipped`,
    );
    return [];
  });
}

/** An exclusion is for what the app reloads by itself, which it cannot do if the kubelet never updates it. */
function pointlessExclusions({ podReferences }: Workload, exclusions: readonly Exclusion[]): string[] {
  return exclusions.flatMap(({ kind, name, key }) => {
    const reads = podReferences.filter(
      (one) => one.kind === kind && one.name === name && (key === undefined || (one.keys?.includes(key) ?? true)),
    );
    if (reads.length === 0 || reads.some(isUpdatedInPlace)) return [];
    const what = printable([kind.toLowerCase(), name, key].filter(Boolean).join('/'));
    return `${Annotation.exclude}: ${what} is read only by environment or subPath, so running pods never see a change to it`;
  });
}

function whyNotPinned({ kind, standsFor }: Workload, { pinning }: Options): string | undefined {
  const row = kinds[standsFor?.kind ?? kind];
  if (!row.revisionKind) return `swell cannot pin a ${row.kind}`;
  return pinning ? undefined : 'swell runs without --pinning';
}

function parseStage(text: string): number | undefined {
  return /^[-+]?\d{1,9}$/.test(text.trim()) ? Number(text) : undefined;
}

export function readPolicy(workload: Workload, options: Options, namesIn: NamesIn): Policy {
  const problems = misplaced(workload);
  const optIn = readOptIn(workload, options, namesIn, problems);
  let unreadableGate: string | undefined;

  const read = <T>(key: string, parse: Parser<T>, expected: string, isGate = false): T | undefined => {
    const text = workload.annotations[key];
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined) {
      const problem = `${key} is ${quote(text)}, not ${expected}`;
      problems.push(`${problem}, ${isGate ? 'so rollouts wait' : 'and is ignored'}`);
      if (isGate) unreadableGate = problem;
    }
    return value;
  };
  const parsedWindow = read(Annotation.window, parseWindow, '');
  const window =
    typeof parsedWindow === 'string'
      ? read<Window>(Annotation.window, () => undefined, `a cron window (${parsedWindow})`, true)
      : parsedWindow;
  const boolean = '"true" or "false"';
  const duration = 'a duration such as 30s';
  const exclusions = readExclusions(workload, problems);
  if (optIn) problems.push(...pointlessExclusions(workload, exclusions));
  const inPlace = restartsInPlace(workload, options);
  const asksForPins = read(Annotation.pin, parseBoolean, boolean) === true;
  const refusal =
    asksForPins && !workload.workloadRef && (optIn ? whyNotPinned(workload, options) : 'the workload has not opted in');
  if (refusal) problems.push(`${Annotation.pin} has no effect, because ${refusal}`);
  const pinned = asksForPins && !refusal && optIn !== undefined;
  const { pins } = workload.owned;

  return {
    optedIn: optIn !== undefined,
    references: optIn ? mergeReferences(workload, optIn.triggers, exclusions, options.ignoredKinds, pinned) : [],
    snapshots:
      pinned && pins !== undefined
        ? snapshotsNamedBy(workload.namespace, pins, readRollout(workload.owned)?.good?.pins)
        : [],
    pinned,
    rollsBack: read(Annotation.rollback, parseBoolean, boolean) !== false,
    bake: read(Annotation.bake, parseDuration, duration) ?? options.bake,
    patterns: optIn?.patterns ?? {},
    needsStamp: optIn?.needsStamp ?? false,
    mayHold: read(Annotation.hold, parseBoolean, boolean) !== false && optIn?.mayHold === true && !inPlace,
    restartsInPlace: inPlace,
    paused: read(Annotation.paused, parseBoolean, boolean, true) ?? false,
    settle: read(Annotation.settle, parseDuration, duration) ?? options.settle,
    delay: (options.reloader ? read(ReloaderAnnotation.pausePeriod, parseDuration, duration) : 0) ?? 0,
    stage: read(Annotation.stage, parseStage, 'an integer', true),
    window,
    unreadableGate,
    problems: [...new Set(problems)],
  };
}

export function snapshotsNamedBy(namespace: string, ...pins: (string | undefined)[]): Reference[] {
  const names = pins.flatMap((text) =>
    [...parsePins(text)].filter(([source, name]) => !isAbsentPin(source, name)).map(([, name]) => name),
  );
  return [...new Set(names)].map((name) => bareReference({ kind: 'ConfigMap', namespace, name }, namespace));
}

/** The children that have to be looked up before a decision. */
export function childrenToRead(policy: Policy): Reference[] {
  return policy.references.length > MAX_CHILDREN
    ? []
    : [...policy.references.filter(({ unread }) => !unread), ...policy.snapshots];
}

/** It passes the checks that `decide` makes before it looks at any child. */
export function isManageable({ optedIn, references }: Policy, owned: OwnedFields): boolean {
  return optedIn && references.length <= MAX_CHILDREN && readRecord(owned) !== 'newer';
}
