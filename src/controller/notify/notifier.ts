import type { Logger } from 'pino';
import type { Notice } from '../../core/model/names.ts';
import { MAX_RECEIVERS, receiversOf } from '../../core/model/namespace.ts';
import type { Workload, WorkloadName } from '../../core/model/workload.ts';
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

  send(workload: WorkloadName, inNamespace: Workload['inNamespace'], notice: Notice): void {
    const names = typeof inNamespace === 'object' ? receiversOf(inNamespace).slice(0, MAX_RECEIVERS) : [];
    const picked = names.map((name) => namedAddress(this.settings.receiversDir, name));
    const receivers = new Set<Receiver>();
    for (const address of [...this.settings.addresses, ...picked]) {
      if (typeof address === 'string') this.onResult('dropped');
      else receivers.add(this.receiverAt(address));
    }
    for (const receiver of receivers) receiver.send({ workload, notice, time: new Date() });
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
