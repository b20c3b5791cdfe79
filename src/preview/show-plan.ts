import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { KubeObject } from '../core/workload/objects.ts';
import { decisionFlags } from '../cli/shared/flags/decision.ts';
import { connectionFlags } from '../cli/shared/flags/targets.ts';
import type { PreviewInvocation } from '../cli/preview/command.ts';

/** Runs this program's own `plan`. That reads files or standard input, and a pipe keeps a Secret off the disk. */
export async function showPlan(manifests: readonly KubeObject[], given: PreviewInvocation['given']): Promise<void> {
  const flags = [...given]
    .filter(([name]) => name in connectionFlags || name in decisionFlags)
    .flatMap(([name, texts]) => texts.map((text) => `--${name}=${text}`));
  const args = [...process.execArgv, process.argv[1] ?? '', 'plan', '--filename=-', ...flags];
  const plan = spawn(process.execPath, args, { stdio: ['pipe', 'inherit', 'inherit'] });
  // If it exits before it has read all, its status says so.
  plan.stdin.on('error', () => undefined).end(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: manifests }));
  const [status] = (await once(plan, 'close')) as [number | null];
  if (status !== 0) throw new Error('the plan could not be made, so nothing was changed');
}
