import { decisionFlags } from '../shared/flags/decision.ts';
import { choice, toggle } from '../shared/flags/flag.ts';
import { connectionFlags, selectionFlags } from '../shared/flags/targets.ts';

export const auditCommand = {
  name: 'audit',
  load: () => import('./run.ts'),
  summary: 'Finds pods on stale configuration, and workloads that would not survive a restart. It needs no controller.',
  flags: {
    output: { ...choice(['json'], 'print JSON'), short: 'o' },
    'exit-code': toggle('exit 1 if anything is stale, would not survive a restart, or cannot be known'),
    ...connectionFlags,
    ...selectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell audit -A
  swell audit -n shop --exit-code -o json`,
};
