import t from 'tap';
import { succeed } from '../../scripts/control-plane/processes.ts';
import { childManifest, workloadKinds, workloadManifest } from '../fixtures/manifests.ts';
import { fileWith, runOffline } from '../fixtures/offline.ts';
import { yaml } from '../fixtures/plain-files.ts';
import { forms } from '../fixtures/reference-forms.ts';

const cases = Object.entries(forms);

for (const kind of workloadKinds) {
  t.test(`${kind}: every form of reference rolls for a key that it reads, and not for another`, async (t) => {
    const workloads = cases.map(([, [, , shape]], n) =>
      workloadManifest(kind, 'shop', `app${n}`, shape('app', 'shop')),
    );
    const files = (edited?: string, data = {}) => {
      const child = (which: string, kind: string) =>
        childManifest(kind, 'shop', 'app', { a: '1', b: '1', ...(which === edited && data) });
      return fileWith(yaml([child('configMap', 'ConfigMap'), child('secret', 'Secret'), ...workloads]));
    };
    for (const edited of ['configMap', 'secret']) {
      for (const key of ['a', 'b']) {
        const plan = runOffline('plan', '-o', 'json', '--base', files(), '-f', files(edited, { [key]: '2' }));
        const { items } = JSON.parse(await succeed(plan));
        const rolls = (n: number) => items.some(({ name, action }) => name === `app${n}` && action === 'roll');
        t.same(
          cases.filter((_case, n) => rolls(n)).map(([form]) => form),
          cases.filter(([, [which, narrow]]) => which === edited && (key === 'a' || !narrow)).map(([form]) => form),
          `key ${key} of the ${edited}`,
        );
      }
    }
  });
}
