// Runs the suites that need no cluster and no download: npm run test:unit [-- FILE...]
import { availableParallelism } from 'node:os';
import { runSuites } from './run-suites.ts';

process.exit(await runSuites('unit', { jobs: availableParallelism() }));
