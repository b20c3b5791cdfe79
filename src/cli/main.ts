import { messageOf, printable } from '../lib/text.ts';
import { UsageError } from './shared/flags/flag.ts';

interface Command {
  summary: string;
  /** Loaded when it is used, so that the controller carries none of the commands' code. */
  load: () => Promise<{ run: (argv: readonly string[]) => Promise<number> }>;
}

const commands = new Map<string, Command>([
  [
    'review',
    { summary: 'what the webhook would do to manifests; needs no cluster', load: () => import('./review/run.ts') },
  ],
  ['plan', { summary: 'what an edited ConfigMap or Secret would restart', load: () => import('./plan/run.ts') }],
  ['status', { summary: 'where each workload stands, and why', load: () => import('./status/run.ts') }],
  ['cleanup', { summary: "release all holds and remove swell's records", load: () => import('./cleanup/run.ts') }],
]);
const commandList = [
  'Commands (each has --help):',
  ...[...commands].map(([name, { summary }]) => `  ${name.padEnd(9)}${summary}`),
].join('\n');

/** As with kubectl, flags may come before the command. A word after one that takes a value is that value. */
function findCommand(argv: readonly string[]): number {
  const takesValue =
    /^(-[nlfo]|--(namespaces?|namespaces-to-ignore|context|kubeconfig|selector|filename|cert-dir|leader-election-\w+))$/;
  return argv.findIndex((word, index) => commands.has(word) && !takesValue.test(argv[index - 1] ?? ''));
}

async function dispatch(argv: readonly string[], asPlugin: boolean): Promise<number> {
  const words = argv[0] === 'help' ? [...argv.slice(1), '--help'] : argv;
  const at = findCommand(words);
  const command = commands.get(words[at] ?? '');
  if (command) return (await command.load()).run(words.toSpliced(at, 1));
  if (!asPlugin || words[0] === '--version') return (await import('./controller/run.ts')).run(words, commandList);
  // A slip at kubectl must never start a controller with an administrator's rights.
  if (words.some((word) => word !== '--help' && word !== '-h'))
    throw new UsageError(`expected a command: ${[...commands.keys()].join(', ')}`);
  console.log(`Usage: kubectl swell COMMAND [flags]\n\n${commandList}`);
  return 0;
}

/** Runs the command line, and ends the process with its status. */
export async function main(argv: readonly string[], { asPlugin = false } = {}): Promise<never> {
  // The reader has had enough, as `head` does.
  process.stdout.on('error', () => process.exit(0));
  let status: number;
  try {
    status = await dispatch(argv, asPlugin);
  } catch (error) {
    process.stderr.write(`swell: ${printable(messageOf(error))}\n`);
    status = error instanceof UsageError ? 2 : 1;
  }
  // Writes to a pipe are asynchronous, and exiting would cut them short.
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  process.exit(status);
}
