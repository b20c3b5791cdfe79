import { decisionFlags } from '../shared/flags/decision.ts';
import { connectionFlags } from '../shared/flags/targets.ts';

export const approveCommand = {
  name: 'approve',
  load: () => import('./run.ts'),
  summary:
    'Lets the content that is waiting now go out to one workload, past a stage, halt, rejection, pause or window.',
  operands: 'TYPE/NAME',
  flags: { ...connectionFlags, ...decisionFlags },
  epilogue: `It does not cover later content.

Example:
  swell approve deploy/api && swell status deploy/api --wait`,
};
