import type { Annotations } from '../core/workload/objects.ts';
import { selects, type Selector } from '../lib/label-selector.ts';

export interface Selecting {
  /** Whose selector it is, such as `service/web`. */
  label: string;
  selector: Selector;
}

type Edit = [key: string, value: string | undefined];

/** Each way to get out of a selector by one label. A label is kept if it can be, since the app may read it. */
function waysOut({ matchLabels, matchExpressions }: Selector, labels: Annotations, id: string): Edit[] {
  const changed = (key: string): Edit => [key, `${labels[key]?.slice(0, 40) ?? ''}-preview-${id}`.replace(/^-/, '')];
  return [
    ...Object.keys(matchLabels ?? {}).map(changed),
    ...(matchExpressions ?? []).map(({ key, operator, values }): Edit => {
      if (operator === 'Exists') return [key, undefined];
      return operator === 'NotIn' ? [key, values?.[0]] : changed(key);
    }),
  ];
}

function edited(labels: Annotations, [key, value]: Edit): Annotations {
  return Object.fromEntries(Object.entries({ ...labels, [key]: value }).filter(([, one]) => one !== undefined));
}

/**
 * Changes labels one at a time until none of `avoid` selects them, or no change helps. Each step takes the change
 * that loses the fewest of `keep`, and among those the one that leaves the fewest to get out of.
 */
export function escapeSelectors(
  original: Annotations,
  id: string,
  avoid: readonly Selecting[],
  keep: readonly Selector[],
): Annotations {
  const caught = (labels: Annotations): Selecting[] => avoid.filter(({ selector }) => selects(selector, labels));
  const lost = (labels: Annotations): number =>
    keep.filter((selector) => selects(selector, original) && !selects(selector, labels)).length;
  let labels = original;
  for (;;) {
    const [now, catching] = [labels, caught(labels)];
    const [best] = catching
      .flatMap(({ selector }) => waysOut(selector, now, id))
      .map((edit) => edited(now, edit))
      .filter((next) => caught(next).length < catching.length)
      .sort((a, b) => lost(a) - lost(b) || caught(a).length - caught(b).length);
    if (!best) return labels;
    labels = best;
  }
}
