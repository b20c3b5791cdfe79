import type { Json } from '../../scripts/control-plane/api.ts';
import {
  base64,
  childManifest,
  configMapKey,
  envFrom,
  fromConfigMap,
  fromSecret,
  secretKey,
  type Shape,
} from '../fixtures/manifests.ts';

/** `other` is a second namespace. */
export function waveChildren(home: string, other: string): Json[] {
  return [
    childManifest('ConfigMap', home, 'app', { mode: 'fast', level: '3' }),
    childManifest('ConfigMap', other, 'app', { mode: 'slow', region: 'north' }),
    childManifest(
      'ConfigMap',
      home,
      'ports',
      JSON.parse('{"9": "a", "10": "b", "B": "c", "a": "d", "__proto__": "e"}'),
    ),
    childManifest('ConfigMap', home, 'blank', {}),
    {
      ...childManifest('ConfigMap', home, 'i18n', { greeting: 'héllo <世界>\n', empty: '' }),
      binaryData: { blob: base64('\0\u0001') },
    },
    childManifest('Secret', home, 'db', { password: 'hunter2', user: 'app', empty: '' }),
    childManifest('Secret', other, 'shared', { token: 'abc' }, { 'swell/share-with': '*' }),
  ];
}

export function waveShapes(other: string): Record<string, Shape> {
  const items = (key: string) => [{ key, path: key }];
  const volumes = (...sources: Json[]): Shape => ({
    pod: { volumes: sources.map((source, n) => ({ name: `v${n}`, ...source })) },
  });
  return {
    none: {},
    volumes: volumes({ configMap: { name: 'app' } }, { secret: { secretName: 'db' } }),
    'volume-items': volumes(
      { configMap: { name: 'app', items: items('mode') } },
      { secret: { secretName: 'db', items: items('user') } },
    ),
    projected: volumes({ projected: { sources: [{ configMap: { name: 'app' } }, { secret: { name: 'db' } }] } }),
    'projected-items': volumes({
      projected: {
        sources: [
          { configMap: { name: 'app', items: items('mode') } },
          { secret: { name: 'db', items: items('user') } },
        ],
      },
    }),
    'env-from': envFrom(fromConfigMap('i18n'), fromConfigMap('blank'), fromSecret('db')),
    'odd-keys': envFrom(fromConfigMap('ports')),
    'key-refs': { container: { env: [configMapKey('app', 'level'), secretKey('db', 'password')] } },
    'optional-absent': envFrom(fromConfigMap('nothing', true), fromSecret('nothing', true), fromConfigMap('blank')),
    'optional-key-absent': { container: { env: [secretKey('db', 'nothing', true)] } },
    'init-container': {
      ...envFrom(fromConfigMap('app')),
      pod: { initContainers: [{ name: 'init', image: 'init', envFrom: [fromSecret('db')] }] },
    },
    extras: {
      annotations: {
        'wave.pusher.com/extra-configmaps': 'app,nothing',
        'wave.pusher.com/extra-secrets': `${other}/shared`,
      },
    },
    'extras-with-spaces': { annotations: { 'wave.pusher.com/extra-configmaps': 'app, ports' } },
    'same-name-after-volume': {
      ...volumes({ configMap: { name: 'app' } }),
      annotations: { 'wave.pusher.com/extra-configmaps': `${other}/app` },
    },
    'same-name-before-env': {
      ...envFrom(fromConfigMap('app')),
      annotations: { 'wave.pusher.com/extra-configmaps': `${other}/app` },
    },
  };
}
