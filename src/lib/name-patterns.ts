import { RE2JS } from 're2js';
import { messageOf } from './text.ts';

export type NameMatcher = (name: string) => boolean;

const MAX_PATTERN_LENGTH = 1000;
const MAX_PROGRAM_SIZE = 5000;
const MAX_CACHED = 1000;
const compiled = new Map<string, NameMatcher | string>();

function compile(pattern: string): NameMatcher | string {
  if (pattern.length > MAX_PATTERN_LENGTH) return `it is longer than ${MAX_PATTERN_LENGTH} characters`;
  try {
    // Anchored without a group, as Reloader does it: `a|b` is "starts with a, or ends with b".
    const expression = RE2JS.compile(`^${pattern}$`);
    if (expression.programSize() > MAX_PROGRAM_SIZE) return 'it repeats too much';
    return (name) => expression.test(name);
  } catch (error) {
    return messageOf(error).replace(/^error parsing regexp: |: `.*/gs, '');
  }
}

/** A linear-time matcher for an entry in one of Reloader's named lists, or why there is none. */
export function compilePattern(pattern: string): NameMatcher | string {
  if (compiled.size >= MAX_CACHED) compiled.clear();
  const matcher = compiled.get(pattern) ?? compile(pattern);
  compiled.set(pattern, matcher);
  return matcher;
}
