import { setTimeout as sleep } from 'node:timers/promises';
import { workloadKey, workloadLabel } from '../../core/model/workload.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { listSome, messageOf } from '../../lib/text.ts';
import { remark } from '../shared/output.ts';
import type { Query } from './query.ts';
import type { StatusItem } from './views.ts';

const POLL_EVERY = 1000;

/** Why waiting is over: nothing if it is not, and an empty text if all is well. */
function outcomeOf(items: readonly StatusItem[], query: Query): string | undefined {
  const labels = (phase: StatusItem['phase']): string =>
    listSome(items.filter((item) => item.phase === phase).map(workloadLabel));
  // Or a mistyped name would let a pipeline through.
  if (items.length === 0) return 'there is nothing to wait for';
  if (labels('Failed')) return `${labels('Failed')} failed`;
  const rejecting = items.filter(({ children }) => children.some(({ rejected }) => rejected)).map(workloadLabel);
  if (rejecting.length > 0) return `${listSome(rejecting)} was rolled back`;
  if (query.workload && labels(null)) return `swell does not manage ${labels(null)}`;
  if (items.some(({ phase }) => phase && phase !== 'Current' && phase !== 'Stale')) return undefined;
  return labels('Stale') && `${labels('Stale')} will not finish without help`;
}

export async function waitFor(
  first: StatusItem[],
  again: () => Promise<StatusItem[]>,
  query: Query,
  timeout: number,
): Promise<{ items: StatusItem[]; failure: string }> {
  const giveUpAt = timeout > 0 ? Date.now() + timeout : Infinity;
  const said = new Map<string, string>();
  for (let items = first; ;) {
    for (const item of items) {
      const line = `${workloadLabel(item)}: ${item.phase ?? 'not managed'}: ${item.reason}`;
      if ((said.get(workloadKey(item)) ?? (item.phase === 'Current' ? line : '')) !== line) remark(line);
      said.set(workloadKey(item), line);
    }
    const failure = outcomeOf(items, query) ?? (Date.now() >= giveUpAt ? 'timed out' : undefined);
    if (failure !== undefined) return { items, failure };
    await sleep(Math.min(POLL_EVERY, giveUpAt - Date.now()));
    items = await again().catch((error: unknown) => {
      if (!hasStatus(error, 0, 429, 500, 502, 503, 504)) throw error;
      remark(messageOf(error));
      return items;
    });
  }
}
