import type { Logger } from 'pino';
import { Annotation, type Notice } from '../../core/workload/names.ts';
import { isReceiverName, MAX_RECEIVERS, receiversOf } from '../../core/workload/namespace.ts';
import type { Workload, WorkloadName } from '../../core/workload/workload.ts';
import { quote } from '../../lib/text.ts';
import { namedAddress, type Address } from './addresses.ts';
import { Receiver, type OnResult } from './receiver.ts';

export interface NotifySettings {
  /** These are told of every rollout. */
  addresses: Address[];
  /** Holds those that a Namespace can pick, one in each file. */
  receiversDir?: string;
}

/** Tells the receivers of a rollout's milestones. Each has a queue of its own, so that one that hangs delays no other. */
export class Notifier {
  private readonly settings: NotifySettings;
  private readonly log: Logger;
  private readonly onResult: OnResult;
  private readonly receivers = new Map<string, Receiver>();

  constructor(settings: NotifySettings, log: Logger, onResult: OnResult) {
    this.settings = settings;
    this.log = log;
    this.onResult = onResult;
  }

  /** Nothing if a Namespace can pick this receiver. */
  readonly whyNoReceiver = (name: string): string | undefined => {
    const address = namedAddress(this.settings.receiversDir, name);
    return typeof address === 'string' ? address : undefined;
  };

  /** Gives a warning for each receiver that the Namespace has picked in vain. One may have been removed since it did. */
  send(workload: WorkloadName, inNamespace: Workload['inNamespace'], notice: Notice): Notice[] {
    const names = typeof inNamespace === 'object' ? receiversOf(inNamespace).slice(0, MAX_RECEIVERS) : [];
    const receivers = new Set(this.settings.addresses.map((address) => this.receiverAt(address)));
    const warnings: Notice[] = [];
    for (const name of names.filter(isReceiverName)) {
      const address = namedAddress(this.settings.receiversDir, name);
      if (typeof address === 'object') receivers.add(this.receiverAt(address));
      else {
        this.onResult('dropped');
        const message = `${Annotation.notify} on its Namespace: ${quote(name)} was not told, because ${address}`;
        warnings.push({ reason: 'InvalidAnnotation', message });
      }
    }
    for (const receiver of receivers) receiver.send({ workload, notice, time: new Date() });
    return warnings;
  }

  async flush(): Promise<void> {
    await Promise.all([...this.receivers.values()].map((receiver) => receiver.flush()));
  }

  private receiverAt(address: Address): Receiver {
    const key = JSON.stringify(address);
    const receiver = this.receivers.get(key) ?? new Receiver(address, this.log, this.onResult);
    this.receivers.set(key, receiver);
    return receiver;
  }
}
