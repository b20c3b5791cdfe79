const unitMs: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy;

/** Milliseconds in a Go duration such as `1h30m`. A bare number other than 0 is ambiguous, and so is refused. */
export function parseDuration(text: string): number | undefined {
  if (text.length > 100) return undefined;
  // "1h 30m" and "5 s" are plain enough; "1 5s" is not.
  const compact = text
    .trim()
    .toLowerCase()
    .replace(/(?<=[a-zµ])\s+|\s+(?=[a-zµ])/g, '');
  if (compact === '0') return 0;
  let total = 0;
  let length = 0;
  for (const [whole, amount, unit = ''] of compact.matchAll(term)) {
    total += Number(amount) * (unitMs[unit] ?? 0);
    length += whole.length;
  }
  return length > 0 && length === compact.length && Number.isFinite(total) ? total : undefined;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = [
    [Math.floor(seconds / 3600), 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ] as const;
  return parts.map(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : '')).join('');
}
