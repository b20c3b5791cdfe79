import type { Children } from './child.ts';
import type { ChildChange } from './compare.ts';
import type { History } from './history.ts';
import type { Marks } from './marks.ts';
import type { Notice, Phase } from './names.ts';
import type { Options } from './options.ts';
import type { Peers, Wait } from './pace.ts';
import type { Policy } from './policy.ts';
import type { Reading } from './readings.ts';
import type { Workload } from './workload.ts';

export interface Situation {
  workload: Workload;
  policy: Policy;
  children: Children;
  options: Options;
  now: number;
  /** Set by the webhook when someone else's write makes new pods anyway, so that stamping costs nothing. */
  carriedBy?: 'create' | 'update';
  /** Wave's hash of these same children; see `needsWaveHash`. */
  waveHash?: string;
  /** The children as they were when the record last matched, to name the keys that changed. */
  earlier?: Children;
  history?: History;
  peers?: Peers;
}

export interface Change {
  /**
   * - `hold`, `release`: as named. A release also stamps.
   * - `stamp`: stamp and record in a write that makes new pods anyway.
   * - `roll`: restart the pods.
   * - `record`: the record alone.
   * - `track`: the progress or outcome of a rollout.
   * - `forget`: take swell's annotations off a workload that has opted out.
   */
  action: 'hold' | 'release' | 'stamp' | 'roll' | 'record' | 'track' | 'forget';
  marks: Marks;
  /** To emit once the write has succeeded. */
  events: Notice[];
  /** To remember once the write has succeeded. */
  history?: History;
}

export interface Decision {
  /** Unset for a workload that swell does not manage. */
  phase?: Phase;
  reason: string;
  readings: Reading[];
  /** The children that differ from the record. */
  changes: ChildChange[];
  /** What is worth saying for as long as this state lasts. */
  notices: Notice[];
  history: History;
  change?: Change;
  wait?: Wait;
  /** When to decide again even if nothing happens. */
  recheckAt?: number;
}
