#!/usr/bin/env node
// kubectl runs a program of this name to complete `kubectl swell`.
import { main } from './cli/main.ts';

await main(['__complete', ...process.argv.slice(2)], { asPlugin: true });
