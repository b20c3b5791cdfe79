export interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export function selects(
  { matchLabels, matchExpressions }: Selector,
  labels: Readonly<Record<string, string | undefined>>,
): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => valueOf(key) === value) &&
    (matchExpressions ?? []).every(({ key, operator, values = [] }) => {
      const value = valueOf(key);
      if (operator === 'Exists' || operator === 'DoesNotExist')
        return (value !== undefined) === (operator === 'Exists');
      return (value !== undefined && values.includes(value)) === (operator === 'In');
    })
  );
}

const TERM = /^(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.\s,-]*)\))?$/;

/** Reads a selector as `kubectl -l` takes it. Nothing if it is none. */
export function parseSelector(text: string): Selector | undefined {
  const matchExpressions: Selector['matchExpressions'] = [];
  // The commas of a set do not separate terms.
  for (const term of text.split(/,(?![^(]*\))/)) {
    const [, negated, key, sign, value, word, set] = TERM.exec(term.trim()) ?? [];
    const values = (value ?? set)?.split(',').map((one) => one.trim());
    if (key === undefined || (negated && values)) return undefined;
    const operator = values
      ? sign === '!=' || word === 'notin'
        ? 'NotIn'
        : 'In'
      : negated
        ? 'DoesNotExist'
        : 'Exists';
    matchExpressions.push({ key, operator, values });
  }
  return { matchExpressions };
}
