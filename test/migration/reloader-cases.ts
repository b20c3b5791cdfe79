import type { Json } from '../../scripts/control-plane/api.ts';
import type { App } from '../fixtures/app.ts';
import type { Shape } from '../fixtures/manifests.ts';

interface Case {
  shape: Shape;
  childAnnotations?: Json;
  /** Which children restart the workload when they are edited. */
  rolls: string[];
}

const R = 'reloader.stakater.com';
const BOTH = ['configMap', 'secret'];
const on = (annotations: Json, rolls: string[], rest: Partial<Case> = {}): Case => ({
  rolls,
  ...rest,
  shape: { annotations, ...rest.shape },
});
const unused = { shape: { container: {} } };
const inTemplate = (templateAnnotations: Json) => ({ shape: { templateAnnotations } });

/** The workload reads a ConfigMap and a Secret, unless a case says otherwise. Reloader gives the same results. */
export const reloaderCases: Record<string, (app: App) => Case> = {
  'no annotation': () => on({}, []),
  auto: () => on({ [`${R}/auto`]: 'true' }, BOTH),
  'auto as 1': () => on({ [`${R}/auto`]: '1' }, BOTH),
  'auto as yes': () => on({ [`${R}/auto`]: 'yes' }, []),
  'auto, nothing used': () => on({ [`${R}/auto`]: 'true' }, [], unused),
  'typed auto': () => on({ [`secret.${R}/auto`]: 'true' }, ['secret']),
  'false auto does not veto typed auto': () =>
    on({ [`${R}/auto`]: 'false', [`configmap.${R}/auto`]: 'true' }, ['configMap']),
  'false typed auto does not veto auto': () => on({ [`${R}/auto`]: 'true', [`secret.${R}/auto`]: 'false' }, BOTH),
  'named, though unused': (app) =>
    on({ [`configmap.${R}/reload`]: `other, ${app.configMap.name}` }, ['configMap'], unused),
  'named by a pattern': (app) => on({ [`secret.${R}/reload`]: `${app.name}-[a-z]+` }, ['secret']),
  'a pattern is anchored': (app) => on({ [`secret.${R}/reload`]: `${app.name}-se.` }, []),
  'an alternative is anchored at one end': (app) =>
    on({ [`secret.${R}/reload`]: `${app.name}-se|nothing` }, ['secret']),
  'search and match': () => on({ [`${R}/search`]: 'true' }, BOTH, { childAnnotations: { [`${R}/match`]: 'true' } }),
  'search without match': () => on({ [`${R}/search`]: 'true' }, []),
  'search and match, nothing used': () =>
    on({ [`${R}/search`]: 'true' }, [], { ...unused, childAnnotations: { [`${R}/match`]: 'true' } }),
  excluded: (app) =>
    on({ [`${R}/auto`]: 'true', [`configmaps.exclude.${R}/reload`]: `a, ${app.configMap.name}` }, ['secret']),
  'excluded, though named': (app) =>
    on({ [`secret.${R}/reload`]: app.secret.name, [`secrets.exclude.${R}/reload`]: app.secret.name }, []),
  'ignored, though named': (app) =>
    on({ [`${R}/auto`]: 'true', [`secret.${R}/reload`]: app.secret.name }, [], {
      childAnnotations: { [`${R}/ignore`]: 'true' },
    }),
  'on the pod template': () => on({}, BOTH, inTemplate({ [`${R}/auto`]: 'true' })),
  'the workload hides the pod template': () =>
    on({ [`${R}/search`]: 'false' }, [], inTemplate({ [`${R}/auto`]: 'true' })),
  'the place is chosen for each kind': () =>
    on({ [`secret.${R}/auto`]: 'false' }, ['configMap'], inTemplate({ [`${R}/auto`]: 'true' })),
};
