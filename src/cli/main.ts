import { messageOf, printable } from '../core/text.ts';
import { UsageError } from './flag.ts';

/** Runs the command line, and ends the process with its status. */
export async function main(argv: readonly string[]): Promise<never> {
  let status: number;
  try {
    status = await (await import('./run.ts')).run(argv, '');
  } catch (error) {
    process.stderr.write(`swell: ${printable(messageOf(error))}\n`);
    status = error instanceof UsageError ? 2 : 1;
  }
  // Writes to a pipe are asynchronous, and exiting would cut them short.
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(status);
}
