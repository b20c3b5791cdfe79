export function asObject(value: unknown): Record<string, unknown> | undefined {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isObject ? (value as Record<string, unknown>) : undefined;
}

/** Nothing, rather than an error, if the text is no JSON object: the parser's errors quote their input. */
export function parseJsonObject(text: string | undefined): Record<string, unknown> | undefined {
  if (text === undefined) return undefined;
  try {
    return asObject(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function asString(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

export function asStrings(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

export function asObjects(value: unknown): Record<string, unknown>[] {
  return Array.isArray(value) ? value.map(asObject).filter((item) => item !== undefined) : [];
}

/** The members of a JSON object that `read` accepts. */
export function asMap<T>(value: unknown, read: (member: unknown) => T | undefined): Map<string, T> {
  const map = new Map<string, T>();
  for (const [key, member] of Object.entries(asObject(value) ?? {})) {
    const result = read(member);
    if (result !== undefined) map.set(key, result);
  }
  return map;
}
