import type { ChildDigest } from '../../core/workload/child.ts';
import type { ChildObject } from '../../core/workload/objects.ts';
import { parseTime } from '../../lib/time.ts';

/** One field manager's last write to a child's content. */
export interface Write {
  time: number;
  manager?: string;
  /** The child's version, if no other write can have given it that. It orders what happened within one second. */
  version?: number;
  /** The keys that it owns. */
  keys: readonly string[];
}

/** Nothing if there is only one manager, whose time and version are the child's own. */
export function writesOf({ metadata }: ChildObject): Write[] | undefined {
  const entries = (metadata?.managedFields ?? []).map((entry) => ({ ...entry, time: parseTime(entry.time) ?? 0 }));
  if (entries.length <= 1) return undefined;
  return entries.flatMap(({ manager, time, fieldsV1 }) => {
    const fields = Object.keys({ ...fieldsV1?.['f:data'], ...fieldsV1?.['f:binaryData'] }).filter((field) =>
      field.startsWith('f:'),
    );
    const isLast = entries.filter((other) => other.time >= time).length === 1;
    const version = isLast ? Number(metadata?.resourceVersion) : undefined;
    return fields.length > 0 ? { time, manager, version, keys: fields.map((field) => field.slice(2)) } : [];
  });
}

/** The last write that may have changed these keys. What another manager did to other keys does not count. */
export function lastWriteTo(
  child: ChildDigest,
  writes: readonly Write[] | undefined,
  keys: readonly string[] | undefined,
): Omit<Write, 'keys'> {
  const last = { time: child.changedAt, manager: child.changedBy };
  if (!writes) return { ...last, version: Number(child.version) };
  const own =
    keys && writes.filter((write) => write.keys.some((key) => keys.includes(key))).sort((a, b) => b.time - a.time)[0];
  return own ?? { ...last, version: writes.find(({ time }) => time === last.time)?.version };
}
