import { FAILSAFE_SCHEMA, Type, type TypeConstructorOptions } from 'js-yaml';

// kubectl reads YAML 1.1 as go-yaml does: `yes` is a boolean and `0644` is octal, but dates and `1:30` are text.

export const MERGE_TAG = 'tag:yaml.org,2002:merge';

function scalar(name: string, pattern: RegExp, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => pattern.test(text ?? ''),
    construct,
  });
}

// go-yaml reads past a tag that it does not know. `multi` makes the name a prefix, which the typings leave out.
const unknownTags = (['scalar', 'sequence', 'mapping'] as const).map(
  (kind) => new Type('', { kind, multi: true } as TypeConstructorOptions),
);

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
