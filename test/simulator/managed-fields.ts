import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../scripts/control-plane/api.ts';

// Who wrote which field, and when. A list counts as one field.

const isMap = (value: Json) => typeof value === 'object' && value !== null && !Array.isArray(value);
const isEmpty = (fields: Json) => Object.keys(fields).length === 0;
const tracked = ({ metadata, spec, data }: Json = {}) => ({
  metadata: { annotations: metadata?.annotations, labels: metadata?.labels },
  spec,
  data,
});

/** The fields of `after` that `before` lacks, or has another value for. */
function differing(before: Json, after: Json): Json {
  const fields = {};
  for (const [key, value] of Object.entries<Json>(after)) {
    if (value === undefined || value === before?.[key]) continue;
    const inner = isMap(value) ? differing(before?.[key], value) : {};
    if (isMap(value) ? !isEmpty(inner) : !isDeepStrictEqual(value, before?.[key])) fields[`f:${key}`] = inner;
  }
  return fields;
}

function union(some: Json = {}, others: Json): Json {
  const fields = { ...some };
  for (const key of Object.keys(others)) fields[key] = union(some[key], others[key]);
  return fields;
}

function without(some: Json, others: Json): Json {
  const fields = { ...some };
  for (const key of Object.keys(others).filter((one) => one in some)) {
    fields[key] = without(some[key], others[key]);
    if (isEmpty(fields[key])) Reflect.deleteProperty(fields, key);
  }
  return fields;
}

/** A writer takes the fields that it sets. One that only removes a field leaves no trace. */
export function managedFieldsAfter(old: Json, next: Json, manager: string, time: string): Json[] {
  const [set, lost] = [differing(tracked(old), tracked(next)), differing(tracked(next), tracked(old))];
  const entries = (old?.metadata.managedFields ?? [])
    .map((entry) => ({ ...entry, fieldsV1: without(entry.fieldsV1, lost) }))
    .filter(({ fieldsV1 }) => !isEmpty(fieldsV1));
  if (isEmpty(set)) return entries;
  const own = entries.find((entry) => entry.manager === manager);
  const fieldsV1 = union(own?.fieldsV1, set);
  return [...entries.filter((entry) => entry !== own), { manager, operation: 'Update', time, fieldsV1 }];
}

export function managedFieldsAfterStatus({ metadata }: Json, time: string): Json[] {
  const manager = 'kube-controller-manager';
  const own = { manager, operation: 'Update', subresource: 'status', time, fieldsV1: { 'f:status': {} } };
  return [...(metadata.managedFields ?? []).filter(({ subresource }) => !subresource), own];
}
