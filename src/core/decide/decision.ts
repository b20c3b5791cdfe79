import type { ChildId, Children } from '../workload/child.ts';
import type { Notice, Phase, WaitCause } from '../workload/names.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Pod } from '../workload/pod.ts';
import type { Workload } from '../workload/workload.ts';
import type { Options } from '../policy/options.ts';
import type { Policy } from '../policy/policy.ts';
import type { Reference } from '../policy/references.ts';
import type { ResolvedReference } from '../content/resolved-references.ts';
import type { WantedSnapshot } from '../content/pins.ts';
import type { Waiting } from '../state/waiting.ts';
import type { History } from './back-off.ts';
import type { ChildChange } from './compare.ts';
import type { Evidence } from './evidence.ts';
import type { Peers } from './pace.ts';
import type { StageStanding } from './stages.ts';

export interface Situation {
  workload: Workload;
  policy: Policy;
  children: Children;
  options: Options;
  /** The wall clock, for windows and for times that are stored. */
  now: number;
  /** A clock that is never set, for intervals. It defaults to `now`. */
  uptime?: number;
  /** Set by the webhook when someone else's write makes new pods anyway, so that stamping costs nothing. */
  carriedBy?: 'create' | 'update';
  /** On an update, what the stored template refers to. */
  referencesBefore?: readonly Reference[];
  /** Look at the pods even where that could only improve the reason. */
  explain?: boolean;
  evidence?: Evidence;
  /** The children as they were when the record last matched, to name the keys that changed. */
  earlier?: Children;
  history?: History;
  peers?: Peers;
  /** The names of its pods that have pins which the Pod webhook did not apply. */
  missedPods?: readonly string[];
  /** Whether pods of some workload may still have the content that this child had while it was immutable. */
  isCachedByKubelets?: (id: ChildId) => boolean;
  /** For a child that is absent: the earliest that it may have gone, by the wall clock, if the watch has shown that. */
  goneSince?: (id: ChildId) => number | undefined;
  /** Set by the webhook if the write brings an earlier revision back: what that has of swell's. */
  undo?: OwnedFields;
  /** Snapshots that could not be made. Pods that are coming anyway go without them. */
  unavailable?: ReadonlySet<string>;
}

export interface Change {
  /**
   * - `hold`, `release`: as named. A release also stamps.
   * - `stamp`: stamp and record in a write that makes new pods anyway.
   * - `roll`: restart the pods.
   * - `rollback`: restore the last good stamp and pins. Nothing delays it.
   * - `record`: the record alone.
   * - `track`: the progress or outcome of a rollout, or what one waits for.
   * - `forget`: take swell's annotations off a workload that has opted out.
   */
  action: 'hold' | 'release' | 'stamp' | 'roll' | 'rollback' | 'record' | 'track' | 'forget';
  owned: OwnedFields;
  /** To emit once the write has succeeded. */
  events: Notice[];
  /** To remember once the write has succeeded. */
  history?: History;
}

export interface Wait {
  cause: WaitCause;
  reason: string;
  /** The same without what changes while it lasts. */
  summary?: string;
  /** By the wall clock. */
  until?: number;
  /** The key of the workload that it waits for. */
  peer?: string;
  /** It will not end by itself. */
  needsPerson?: boolean;
}

export interface Decision {
  /** Unset for a workload that swell does not manage. */
  phase?: Phase;
  reason: string;
  resolved: ResolvedReference[];
  /** The children that differ from the record. */
  changes: ChildChange[];
  /** What is worth saying for as long as this state lasts. */
  notices: Notice[];
  /** For whoever makes the write that carries this decision. */
  warnings?: string[];
  history: History;
  /** Evidence that it lacked. Such a decision is not to be acted on: load that, and decide again. */
  needs: (keyof Evidence)[];
  change?: Change;
  /** To make before the change is written. */
  snapshots?: WantedSnapshot[];
  /** Pods of a rejected revision that keep a rollback from finishing. */
  deletions?: Pod[];
  /** Set on a staged workload: what later stages need to know. */
  standing?: StageStanding;
  /** The live content that is kept from the pods, and the name of all live content. */
  waiting?: Waiting;
  wait?: Wait;
  /** When to decide again even if nothing happens, by the wall clock. */
  recheckAt?: number;
}

/** Waits that end by themselves within moments are not written down, so that a fan-out costs no more writes. */
export function isWrittenDown(cause: WaitCause): boolean {
  return cause !== 'settle' && cause !== 'turn';
}

/** Whether it leaves the pod template as it is. */
export function isNote({ action }: Change): boolean {
  return action === 'record' || action === 'track' || action === 'forget';
}
