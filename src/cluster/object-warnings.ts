import { eventTypes } from '../core/workload/names.ts';
import type { KubeObject } from '../core/workload/objects.ts';
import { warningsForObject, type Surroundings } from '../core/warnings/on-others.ts';
import type { EventDraft } from '../kube/events.ts';
import type { Sink } from '../kube/list.ts';

export interface Warned {
  object: EventDraft['object'];
  messages: string[];
}

export function eventsFor({ object, messages }: Warned): EventDraft[] {
  const reason = 'InvalidAnnotation';
  return messages.map((message) => ({ object, type: eventTypes[reason], reason, message, lasting: true }));
}

/** The children and Namespaces that have an annotation with no effect. */
export class ObjectWarnings {
  private readonly byKey = new Map<string, Warned>();
  private readonly around: Surroundings;
  private readonly onWarned: (warned: Warned) => void;

  constructor(around: Surroundings, onWarned: (warned: Warned) => void) {
    this.around = around;
    this.onWarned = onWarned;
  }

  all(): Iterable<Warned> {
    return this.byKey.values();
  }

  /** Looks at each object on its way to `next`. A watch of metadata does not say of which kind they are. */
  before(kind: string, apiVersion: string, only: string | undefined, next: Sink<KubeObject>): Sink<KubeObject> {
    const keyOf = ({ metadata }: KubeObject): string => [kind, metadata?.namespace, metadata?.name].join('/');
    return {
      put: (given, arrival) => {
        next.put(given, arrival);
        const messages = warningsForObject({ apiVersion, kind, metadata: given.metadata }, this.around);
        if (messages.length + this.byKey.size === 0) return;
        const [key, { name = '', namespace = name, uid = '' } = {}] = [keyOf(given), given.metadata];
        const known = this.byKey.get(key);
        if (messages.length === 0) this.byKey.delete(key);
        else if (known?.object.uid !== uid || known.messages.join() !== messages.join()) {
          const warned = { object: { apiVersion, kind, namespace, name, uid }, messages };
          this.byKey.set(key, warned);
          this.onWarned(warned);
        }
      },
      remove: (object) => {
        next.remove(object);
        this.byKey.delete(keyOf(object));
      },
      prune: (exists) => {
        next.prune(exists);
        for (const key of this.byKey.keys()) {
          const [ownKind, namespace = '', name = ''] = key.split('/');
          if (ownKind === kind && (only ?? namespace) === namespace && !exists(namespace, name)) this.byKey.delete(key);
        }
      },
    };
  }
}
