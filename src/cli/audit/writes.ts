import type { ChildDigest } from '../../core/model/child.ts';
import type { ChildObject } from '../../core/model/objects.ts';
import { parseTime } from '../../lib/time.ts';

/** One field manager's last write to a child's content. */
export interface Write {
  time: number;
  manager?: string;
  /** The keys that it owns. */
  keys: readonly string[];
}

/** Nothing if one manager has it all, which the child's own time tells as well. */
export function writesOf({ metadata }: ChildObject): Write[] | undefined {
  const writes = (metadata?.managedFields ?? []).flatMap(({ manager, time, fieldsV1 }) => {
    const fields = Object.keys({ ...fieldsV1?.['f:data'], ...fieldsV1?.['f:binaryData'] }).filter((field) =>
      field.startsWith('f:'),
    );
    return fields.length > 0
      ? { time: parseTime(time) ?? 0, manager, keys: fields.map((field) => field.slice(2)) }
      : [];
  });
  return writes.length > 1 ? writes : undefined;
}

/** The last write that may have changed these keys. What another manager did to other keys does not count. */
export function lastWriteTo(
  child: ChildDigest,
  writes: readonly Write[] | undefined,
  keys: readonly string[] | undefined,
): Omit<Write, 'keys'> {
  const own =
    keys && writes?.filter((write) => write.keys.some((key) => keys.includes(key))).sort((a, b) => b.time - a.time)[0];
  return own ?? { time: child.changedAt, manager: child.changedBy };
}
