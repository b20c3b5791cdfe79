import { decisionFlags } from '../shared/flags/decision.ts';
import { choice, toggle } from '../shared/flags/flag.ts';
import { connectionFlags, selectionFlags } from '../shared/flags/targets.ts';

export const cleanupCommand = {
  name: 'cleanup',
  load: () => import('./run.ts'),
  summary:
    "Releases all holds, and removes swell's records, its unused snapshots, and what old Wave left behind. No running pod restarts.",
  flags: {
    yes: { ...toggle('do it; without this it only shows what it would do'), short: 'y' },
    only: choice(['holds', 'wave'], "just release holds, or just remove old Wave's owner references and finalizer"),
    force: toggle('remove records even though a swell controller holds a Lease'),
    ...connectionFlags,
    ...selectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell cleanup -A                      # after uninstalling: what is left?
  swell cleanup -A --yes
  swell cleanup -A --only wave --yes    # safe while swell runs`,
};
