import { decisionFlags } from '../shared/flags/decision.ts';
import { text, toggle } from '../shared/flags/flag.ts';
import { connectionFlags } from '../shared/flags/targets.ts';

export const revertCommand = {
  name: 'revert',
  load: () => import('./run.ts'),
  summary: "Puts a pinned ConfigMap's last good content back into it, with your own rights.",
  operands: 'configmap/NAME',
  flags: {
    yes: { ...toggle('do it; without this it only shows the diff'), short: 'y' },
    revision: text('revision', "what to go back to: a snapshot's name, or TYPE/NAME:NUMBER from swell history"),
    ...connectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell revert configmap/api
  swell revert configmap/api --yes
  swell revert configmap/api --revision deploy/api:3 --yes`,
};
