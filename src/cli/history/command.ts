import { decisionFlags } from '../shared/flags/decision.ts';
import { choice } from '../shared/flags/flag.ts';
import { connectionFlags } from '../shared/flags/targets.ts';

export const historyCommand = {
  name: 'history',
  load: () => import('./run.ts'),
  summary: "Shows a workload's last ten config revisions: when, which keys, by whom, and the outcome.",
  operands: 'TYPE/NAME',
  flags: { output: { ...choice(['json'], 'print JSON'), short: 'o' }, ...connectionFlags, ...decisionFlags },
  epilogue: `Example:
  swell history deploy/api`,
};
