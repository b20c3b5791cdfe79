import { FAILSAFE_SCHEMA, Type } from 'js-yaml';

// kubectl reads YAML 1.1 as go-yaml does: `yes` is a boolean and `0644` is octal, but dates and `1:30` are text.

export const MERGE_TAG = 'tag:yaml.org,2002:merge';

function scalar(name: string, pattern: RegExp, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => pattern.test(text ?? ''),
    construct,
  });
}

// go-yaml reads past a tag that it does not know. `multi` makes the name a prefix.
const unknownTags = (['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true }));

export const kubectlSchema = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(~|null|Null|NULL|)$/, () => null),
    scalar('bool', /^([yYnN]|[Yy]es|YES|[Nn]o|NO|[Tt]rue|TRUE|[Ff]alse|FALSE|[Oo]n|ON|[Oo]ff|OFF)$/, (text) =>
      /^(y|t|on)/i.test(text),
    ),
    scalar(
      'int',
      /^[-+]?(0b[01_]+|0o?[0-7_]+|0x[\da-f_]+|0|[1-9][\d_]*)$/i,
      (text) => (text.startsWith('-') ? -1 : 1) * Number(text.replace(/[-+_]/g, '').replace(/^0(?=\d)/, '0o')),
    ),
    // A checksum such as 12e4567 is too large for a number, and so stays text.
    scalar('float', /^[-+]?(\.\d+|\d[\d_]*(\.[\d_]*)?)(e[-+]?\d+)?$/i, (text) => {
      const number = Number(text.replaceAll('_', ''));
      return Number.isFinite(number) ? number : text;
    }),
    scalar('merge', /^<<$/, (text) => text),
  ],
  explicit: [scalar('binary', /^/, (text) => Buffer.from(text, 'base64').toString()), ...unknownTags],
});

/** The cause of a syntax error, if it is one that comes from pasting and that the eye misses. */
export function pastingFault(text: string, line: number): string | undefined {
  const near = text
    .split('\n', line + 1)
    .slice(-2)
    .join('\n');
  if (/^```/m.test(near)) return 'there is a Markdown fence: remove the lines with ```';
  if (/(^ *|:)\u00A0/m.test(near)) return 'there is a no-break space, here or on the line before: use a plain one';
  return /(^|\n) *\t.*$/.test(near) ? 'a tab is used to indent: use spaces' : undefined;
}
