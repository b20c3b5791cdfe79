import { isDeepStrictEqual } from 'node:util';
import type { PreviewName } from './identity.ts';
import { withoutCopies, type IstioRoute, type VirtualService } from './istio.ts';
import type { Client } from '../kube/client.ts';
import { retryOnConflict } from '../cli/shared/update.ts';
import { PREVIEW_MANAGER, targetOf } from './objects.ts';

/** Rewrites the routes as they are now, by a patch that fails if anyone else gets in between, and is then tried again. */
export async function rewriteRoutes(
  client: Client,
  seen: VirtualService,
  rewrite: (live: VirtualService) => IstioRoute[],
  { dryRun = false } = {},
): Promise<void> {
  const target = targetOf(seen);
  const query = { fieldManager: PREVIEW_MANAGER, dryRun: dryRun ? 'All' : undefined };
  const patch = ({ metadata }: VirtualService, fields: object, spec?: object): Promise<VirtualService> => {
    const body = { metadata: { resourceVersion: metadata?.resourceVersion, ...fields }, spec };
    return client.request('patch', { ...target, query, body });
  };
  await retryOnConflict(async () => {
    let live = await client.request<VirtualService>('get', target);
    const http = rewrite(live);
    if (!isDeepStrictEqual(http, live.spec?.http ?? [])) live = await patch(live, {}, { http });
    // The patch took over the whole list of routes. If that stayed so, the owner's next server-side apply would conflict.
    const managers = live.metadata?.managedFields ?? [];
    const others = managers.filter(({ manager }) => manager !== PREVIEW_MANAGER);
    if (!dryRun && others.length < managers.length)
      await patch(live, { managedFields: others.length > 0 ? others : [{}] });
  });
}

export function hasCopies({ spec }: VirtualService, preview: PreviewName): boolean {
  return withoutCopies(spec?.http ?? [], preview).length < (spec?.http?.length ?? 0);
}
