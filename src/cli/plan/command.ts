import { decisionFlags } from '../shared/flags/decision.ts';
import { choice, toggle } from '../shared/flags/flag.ts';
import { connectionFlags, fileFlags, selectionFlags } from '../shared/flags/targets.ts';

export const planCommand = {
  name: 'plan',
  load: () => import('./run.ts'),
  summary: 'Shows what applying edited ConfigMaps and Secrets would restart, block or release. It writes nothing.',
  operands: '-f FILE...',
  flags: {
    ...fileFlags,
    output: { ...choice(['json'], 'print JSON'), short: 'o' },
    'server-side': toggle('plan for a server-side apply, as Helm 4 and Flux make'),
    'exit-code': toggle('exit 1 if anything would roll'),
    ...connectionFlags,
    ...selectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell plan -f configmap.yaml
  kustomize build prod | swell plan --exit-code -f -`,
};
