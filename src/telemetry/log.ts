import { pino, type Level, type Logger } from 'pino';
import { printableJson } from '../lib/text.ts';

export function createLogger(level: Level | 'silent'): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    hooks: { streamWrite: printableJson },
    formatters: { level: (label) => ({ level: label }) },
  });
}
