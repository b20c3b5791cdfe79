import type { ChildKind } from '../model/child.ts';
import type { HashKey } from '../state/hash-keys.ts';

/** The flags that bear on a decision. Times are in milliseconds. */
export interface Options {
  adoptExisting: boolean;
  allowCrossNamespaceSecrets: boolean;
  reloader: boolean;
  autoReloadAll: boolean;
  reloadOnCreate: boolean;
  reloadOnDelete: boolean;
  ignoredKinds: readonly ChildKind[];
  /** The current key first, then earlier ones. */
  hashKeys: readonly HashKey[];
  settle: number;
  settleMax: number;
  flapQuiet: number;
  rolloutDeadline: number;
  paused: boolean;
  bake: number;
  pinning: boolean;
  saltSecrets: boolean;
}

export const defaultOptions: Options = {
  adoptExisting: false,
  allowCrossNamespaceSecrets: false,
  reloader: false,
  autoReloadAll: false,
  reloadOnCreate: false,
  reloadOnDelete: false,
  ignoredKinds: [],
  hashKeys: [],
  settle: 2000,
  settleMax: 30_000,
  flapQuiet: 60_000,
  rolloutDeadline: 600_000,
  paused: false,
  bake: 30_000,
  pinning: false,
  saltSecrets: false,
};
