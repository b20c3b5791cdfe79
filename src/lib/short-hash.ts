import { hash } from 'node:crypto';

/** The first 16 digits, as a string of their own. A slice would keep the whole string alive. */
export function shorten(hex: string): string {
  return Buffer.from(hex.slice(0, 16), 'latin1').toString('latin1');
}

export function shortHash(text: string): string {
  return shorten(hash('sha256', text));
}
