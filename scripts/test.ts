// Starts one control plane, and runs the tap suites against it: npm test [-- FILE...]
import { startControlPlane } from './control-plane/control-plane.ts';
import { programPath, promtoolPath } from './control-plane/programs.ts';
import { runSuites } from './run-suites.ts';

// Installed before the suites run side by side and each finds them missing.
programPath('helm3', 'helm');
programPath('helm4', 'helm');
promtoolPath();
const plane = await startControlPlane();

// The suites mostly wait for the cluster, so more of them run at once than there are cores.
const status = await runSuites('control-plane', {
  jobs: 4,
  env: { SWELL_TEST_PLANE: JSON.stringify({ ...plane, api: undefined }) },
});
await plane.stop();
process.exit(status);
