import { pino, type Level, type Logger } from 'pino';

export function createLogger(level: Level | 'silent'): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}
