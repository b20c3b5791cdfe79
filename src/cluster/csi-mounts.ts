import {
  childId,
  digestChild,
  PROVIDER_CLASS,
  type ChildDigest,
  type ChildId,
  type ChildName,
  type Mount,
} from '../core/workload/child.ts';
import { KeyDigests } from '../core/workload/key-digests.ts';
import type { KubeObject } from '../core/workload/objects.ts';
import type { Sink } from '../kube/list.ts';
import { parseTime, wholeSecond } from '../lib/time.ts';

/** The driver keeps one for each pod and class, and writes it anew when it rotates that pod's files. */
export interface PodStatusObject extends KubeObject {
  status?: { podName?: string; secretProviderClassName?: string; objects?: { id?: string; version?: string }[] };
}

interface Status extends Mount {
  namespace: string;
  name: string;
  id: ChildId;
  pod: string;
  /** A StatefulSet's next pod takes the status object of its predecessor over. */
  podUid?: string;
}

interface ProviderClass {
  statuses: Map<string, Status>;
  /** What its own annotations say. */
  own?: ChildDigest;
  last?: { keys: KeyDigests; at: number; version: string; from?: string };
  digest?: ChildDigest;
}

const UNANNOTATED = digestChild(PROVIDER_CLASS, {});

/** The object has no status subresource, so its generation rises with its versions, and with nothing that is metadata. */
function rotationOnRecord({ metadata }: KubeObject): number | undefined {
  const writes = (metadata?.managedFields ?? []).filter(({ fieldsV1 }) => fieldsV1?.['f:status']);
  const times = writes.map(({ time }) => parseTime(time) ?? 0);
  return (metadata?.generation ?? 1) > 1 && times.length > 0 ? Math.max(...times) : undefined;
}

/** What the Secrets Store CSI driver has mounted, with each SecretProviderClass as a child. */
export class CsiMounts {
  private readonly classes = new Map<ChildId, ProviderClass>();
  private readonly statuses = new Map<string, Status>();
  private readonly onChange: (id: ChildId) => void;

  constructor(onChange: (id: ChildId) => void) {
    this.onChange = onChange;
  }

  digestOf(child: ChildName): ChildDigest {
    const known = this.classes.get(childId(child));
    const { own = UNANNOTATED, last, statuses = new Map<string, Status>() } = known ?? {};
    const digest = known?.digest ?? {
      ...own,
      labels: undefined,
      version: last?.version ?? '',
      keys: last?.keys ?? KeyDigests.NONE,
      changedAt: wholeSecond(last?.at ?? 0),
      mounts: new Map(
        [...statuses.values()].map(({ pod, keys, rotatedAt }) => [
          pod,
          { keys, rotatedAt, isOutdated: keys.identity() === last?.from },
        ]),
      ),
    };
    if (known) known.digest = digest;
    return digest;
  }

  /** For the classes themselves, of which only the annotations count. It passes each on to `names`. */
  classSink(names: Sink<KubeObject>): Sink<KubeObject> {
    return {
      ...names,
      put: (object, arrival) => {
        const { namespace = '', name = '', annotations } = object.metadata ?? {};
        const own = digestChild(PROVIDER_CLASS, { metadata: { annotations } });
        this.edit(childId({ kind: PROVIDER_CLASS, namespace, name }), (one) => (one.own = own));
        names.put(object, arrival);
      },
    };
  }

  /** Its pods keep what they have mounted. */
  forgetClass(child: ChildName): void {
    this.edit(childId(child), (one) => (one.own = undefined));
  }

  sink(only?: string): Sink<PodStatusObject> {
    const keyOf = ({ metadata }: KubeObject): string => `${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`;
    return {
      put: (object, arrival) => this.put(keyOf(object), object, arrival === 'LISTED'),
      remove: (object) => this.remove(keyOf(object)),
      prune: (exists) => {
        for (const [key, { namespace, name }] of this.statuses)
          if ((only ?? namespace) === namespace && !exists(namespace, name)) this.remove(key);
      },
    };
  }

  private put(key: string, object: PodStatusObject, isListed: boolean): void {
    const { namespace = '', name = '', ownerReferences, resourceVersion: version = '' } = object.metadata ?? {};
    const { podName: pod = '', secretProviderClassName = '', objects = [] } = object.status ?? {};
    const id = childId({ kind: PROVIDER_CLASS, namespace, name: secretProviderClassName });
    const keys = KeyDigests.of(new Map(objects.map((one) => [one.id ?? '', one.version ?? ''])), {});
    const podUid = ownerReferences?.[0]?.uid;
    const known = this.statuses.get(key);
    if (known && known.id !== id) this.remove(key);
    const before = known?.id === id && known.podUid === podUid && known.keys.size > 0 ? known : undefined;
    if (before?.keys.identity() === keys.identity()) return;

    const onRecord = isListed ? rotationOnRecord(object) : undefined;
    const rotatedAt = keys.size === 0 ? undefined : (onRecord ?? (before && Date.now()));
    const status = { namespace, name, id, pod, podUid, keys, rotatedAt };
    this.statuses.set(key, status);
    this.edit(id, (one) => {
      one.statuses.set(key, status);
      // The other pods follow with the same versions, and that is the same rotation.
      if (rotatedAt === undefined || rotatedAt < (one.last?.at ?? 0) || one.last?.keys.identity() === keys.identity())
        return;
      one.last = { keys, at: rotatedAt, version, from: before?.keys.identity() };
    });
  }

  private remove(key: string): void {
    const status = this.statuses.get(key);
    this.statuses.delete(key);
    if (status) this.edit(status.id, ({ statuses }) => statuses.delete(key));
  }

  private edit(id: ChildId, change: (one: ProviderClass) => unknown): void {
    const one: ProviderClass = this.classes.get(id) ?? { statuses: new Map() };
    change(one);
    one.digest = undefined;
    if (one.own ?? one.statuses.size > 0) this.classes.set(id, one);
    else this.classes.delete(id);
    this.onChange(id);
  }
}
