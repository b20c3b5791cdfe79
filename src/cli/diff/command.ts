import { decisionFlags } from '../shared/flags/decision.ts';
import { toggle } from '../shared/flags/flag.ts';
import { connectionFlags } from '../shared/flags/targets.ts';

export const diffCommand = {
  name: 'diff',
  load: () => import('./run.ts'),
  summary: "Shows how a workload's pinned ConfigMaps differ from the live ones, or between two of its revisions.",
  operands: 'TYPE/NAME [REVISION [REVISION]]',
  flags: { 'exit-code': toggle('exit 1 if they differ'), ...connectionFlags, ...decisionFlags },
  epilogue: `Examples:
  swell diff deploy/api       # what its pods run on, against what is live
  swell diff deploy/api 3     # revision 3 of swell history, against what is live
  swell diff deploy/api 3 4`,
};
