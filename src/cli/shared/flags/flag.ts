import { Command, CommanderError, Option } from 'commander';
import { parseDuration } from '../../../lib/duration.ts';
import { messageOf, quote, splitList } from '../../../lib/text.ts';

/** A wrong call. It ends the program with status 2. */
export class UsageError extends Error {}

export interface Flag<T> {
  help: string;
  /** What to call the value in the help. Unset for a switch, which is written `--name` or `--name=false`. */
  value?: string;
  short?: string;
  /** The default, as a user would write it. */
  initial?: string;
  hidden?: boolean;
  /** Errors do not repeat the value. */
  secret?: boolean;
  /** Takes every occurrence, in order. It throws an Error that says what was expected. */
  read: (given: readonly string[]) => T;
}

export type Flags = Record<string, Flag<unknown>>;
export type Values<F extends Flags> = { [Name in keyof F]: ReturnType<F[Name]['read']> };

export interface Usage<F extends Flags> {
  name: string;
  summary: string;
  flags: F;
  /** The positional arguments, as the help shows them. */
  operands?: string;
  epilogue?: string;
}

export function expected(what: string): never {
  throw new Error(`expected ${what}`);
}

export function optional<T>(value: string, help: string, parse: (text: string) => T): Flag<T | undefined> {
  return {
    help,
    value,
    read: (given) => {
      const text = given.at(-1)?.trim();
      return text ? parse(text) : undefined;
    },
  };
}

export function text(value: string, help: string): Flag<string | undefined> {
  return optional(value, help, String);
}

export function withDefault<T>(value: string, initial: string, help: string, parse: (text: string) => T): Flag<T> {
  return { help, value, initial, read: (given) => parse((given.at(-1) ?? initial).trim()) };
}

export function toggle(help: string): Flag<boolean> {
  return {
    help,
    read: (given) => {
      const word = given.at(-1)?.trim() ?? 'false';
      return /^(1|t|true)$/i.test(word) || (/^(0|f|false)$/i.test(word) ? false : expected('true or false'));
    },
  };
}

export function duration(initial: string, help: string): Flag<number> {
  return withDefault(
    'duration',
    initial,
    help,
    (given) => parseDuration(given) ?? expected('a duration such as 30s or 1h30m'),
  );
}

export function integer(initial: string, help: string, least: number, most = Number.MAX_SAFE_INTEGER): Flag<number> {
  return withDefault('number', initial, help, (given) => {
    const number = given === '' ? NaN : Number(given);
    const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
    return Number.isInteger(number) && number >= least && number <= most ? number : expected(`a whole number ${range}`);
  });
}

export function list<T>(help: string, parse: (entry: string) => T): Flag<T[]> {
  return { help, value: 'list', read: (given) => [...new Set(given.flatMap(splitList).map(parse))] };
}

export function choice<const T extends string>(choices: readonly T[], help: string): Flag<T | undefined> {
  return optional(
    choices.join('|'),
    help,
    (given) => choices.find((one) => one === given.toLowerCase()) ?? expected(choices.join(' or ')),
  );
}

/** Go programs take `-name` for `--name`. A switch takes its value after `=`, or as a following true or false. */
function normalize(argv: readonly string[], flags: Flags): string[] {
  const switches = new Map(
    Object.entries(flags).flatMap(([name, { value, short }]) =>
      value ? [] : [`--${name}`, ...(short ? [`-${short}`] : [])].map((spelling) => [spelling, name] as const),
    ),
  );
  return argv.map((word, index) => {
    const bare = /^-([a-z][\w-]+)/i.exec(word)?.[1] ?? '';
    const long = Object.hasOwn(flags, bare) || bare === 'help' ? `-${word}` : word.replace(/^(-[a-z])=/i, '$1');
    // Without its value, which may be a secret, an unknown flag gets a "did you mean".
    const [, flag] = /^--([^=]+)=/.exec(long) ?? [];
    if (flag !== undefined && !Object.hasOwn(flags, flag)) return `--${flag}`;
    const name = switches.get(long);
    return name === undefined || /^(true|false)$/i.test(argv[index + 1] ?? '') ? long : `--${name}=true`;
  });
}

/** Nothing if the user asked for help, which has then been printed. */
export function parseCommandLine<F extends Flags>(
  usage: Usage<F>,
  argv: readonly string[],
): { values: Values<F>; operands: string[]; given: Set<string> } | undefined {
  const command = new Command(usage.name)
    .description(usage.summary)
    .usage(`[flags] ${usage.operands ?? ''}`.trim())
    .allowExcessArguments()
    .helpOption('-h, --help', 'show this help')
    .addHelpText('after', usage.epilogue ? `\n${usage.epilogue}` : '')
    .configureHelp({ optionTerm: ({ flags }) => flags.replace(' <switch>', ''), minWidthToWrap: 20 })
    .configureOutput({ outputError: () => undefined })
    .exitOverride();
  const given = new Map<string, string[]>();
  for (const [name, flag] of Object.entries(usage.flags)) {
    const spelling = `${flag.short ? `-${flag.short}, ` : ''}--${name} <${flag.value ?? 'switch'}>`;
    const option = new Option(spelling, flag.help + (flag.initial ? ` (default ${flag.initial})` : ''));
    command.addOption(
      option.hideHelp(flag.hidden ?? false).argParser((value) => given.set(name, [...(given.get(name) ?? []), value])),
    );
  }
  try {
    command.parse(normalize(argv, usage.flags), { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return undefined;
    throw new UsageError(
      messageOf(error)
        .replace(/^error: /, '')
        .replaceAll('\n', ' '),
    );
  }
  if (!usage.operands && command.args[0] !== undefined)
    throw new UsageError(`unknown command or argument ${quote(command.args[0])}`);

  const values = Object.entries(usage.flags).map(([name, flag]) => {
    const texts = given.get(name) ?? [];
    try {
      return [name, flag.read(texts)];
    } catch (error) {
      throw new UsageError(`--${name}${flag.secret ? '' : ` ${quote(texts.join())}`}: ${messageOf(error)}`);
    }
  });
  return { values: Object.fromEntries(values) as Values<F>, operands: command.args, given: new Set(given.keys()) };
}
