import { byFirst } from '../model/child.ts';
import { NO_KEY } from './hash-keys.ts';
import { asObject, parseJsonObject } from '../../lib/json.ts';
import type { OwnedFields } from '../model/owned-fields.ts';

const FORMAT_VERSION = 1;
export const ABSENT = 'absent';
/** The child restarts nothing, so what it holds is of no interest. */
export const IGNORED = 'ignored';

/** What the current pod template stands for. */
export interface ConfigRecord {
  stamp?: string;
  keyId: string;
  /** By label: a short fingerprint, `FINGERPRINT@KEY` if it was made under another key, `absent` or `ignored`. */
  children: ReadonlyMap<string, string>;
}

const entryForm = /^(absent|ignored|[0-9a-f]{16}(@\w+)?)$/;

/** The record, if it can be trusted: it is whole, and was written with the stamp that the template has now. */
export function readRecord({ record, stamp }: OwnedFields): ConfigRecord | 'newer' | undefined {
  const json = parseJsonObject(record);
  if (typeof json?.v === 'number' && json.v > FORMAT_VERSION) return 'newer';
  const children = asObject(json?.children);
  const keyId = json?.key ?? NO_KEY.id;
  if (json?.v !== FORMAT_VERSION || !children || json.stamp !== stamp || typeof keyId !== 'string') return undefined;
  const entries = Object.entries(children);
  if (!entries.every(([, entry]) => typeof entry === 'string' && entryForm.test(entry))) return undefined;
  return { stamp, keyId, children: new Map(entries as [string, string][]) };
}

export function writeRecord({ stamp, keyId, children }: ConfigRecord): string {
  return JSON.stringify({
    v: FORMAT_VERSION,
    stamp,
    key: keyId === NO_KEY.id ? undefined : keyId,
    children: Object.fromEntries([...children].sort(byFirst)),
  });
}
