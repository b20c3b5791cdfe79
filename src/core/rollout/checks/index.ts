import { hasBaked } from './bake.ts';
import type { Check, Finding, Trial } from './check.ts';
import { containersStart, containersStayUp } from './containers.ts';
import { oldPodsAreGone } from './old-pods.ts';
import { makesProgress } from './progress.ts';

/** A rollout succeeds once all of these pass. Of two that say the same, the earlier one gives the reason. */
const checks: readonly Check[] = [containersStayUp, containersStart, makesProgress, oldPodsAreGone, hasBaked];

function weightOf(finding: Finding): number {
  if (finding.is === 'fail') return finding.blame === 'content' ? 4 : 3;
  return { wait: 2, 'cannot tell': 1, pass: 0 }[finding.is];
}

/** The finding that decides, with the earliest time at which any check wants to look again. */
export function runChecks(trial: Trial): Finding {
  const findings = checks.map((check) => check(trial));
  const decisive = findings.reduce((first, finding) => (weightOf(finding) > weightOf(first) ? finding : first));
  return { ...decisive, until: Math.min(...findings.map(({ until = Infinity }) => until)) };
}
