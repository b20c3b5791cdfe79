import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  type Document,
  type DocumentOptions,
  type ErrorCode,
  type Node,
  type ParseOptions,
  type ScalarTag,
  type SchemaOptions,
  type Tags,
} from 'yaml';

// kubectl reads YAML 1.1 as go-yaml does: `yes` is a boolean and `0644` is octal, but dates and `1:30` are text.

const integer: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: /^[-+]?(0b[01_]+|0o?[0-7_]+|0x[\da-f_]+|0|[1-9][\d_]*)$/i,
  resolve: (text) => (text.startsWith('-') ? -1 : 1) * Number(text.replace(/[-+_]/g, '').replace(/^0(?=\d)/, '0o')),
};
const float: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  test: /^[-+]?(\.\d+|\d[\d_]*(\.[\d_]*)?)(e[-+]?\d+)?$/i,
  resolve: (text) => Number(text.replaceAll('_', '')),
};
const binary: ScalarTag = {
  tag: 'tag:yaml.org,2002:binary',
  resolve: (text) => Buffer.from(text, 'base64').toString(),
};

export const kubectlYaml: ParseOptions & DocumentOptions & SchemaOptions = {
  version: '1.1',
  customTags: (tags: Tags) => [
    ...tags.filter((tag) => typeof tag === 'string' || !/:(int|float|timestamp|binary)$/.test(tag.tag)),
    integer,
    float,
    binary,
  ],
  uniqueKeys: false,
  // Both would show the text around a mistake, which may be a Secret's.
  prettyErrors: false,
  logLevel: 'error',
};

/** In swell's own words, because the parser's messages quote the file. */
export const causes: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a quoted string has an invalid escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value starts with a reserved character: quote it',
  BLOCK_AS_IMPLICIT_KEY: 'a value holds ": ", or a line is indented too far',
  MISSING_CHAR: 'a quote, colon, comma or dash is missing',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon',
  RESOURCE_EXHAUSTION: 'it is nested too deeply',
  TAB_AS_INDENT: 'a tab is used to indent',
  UNEXPECTED_TOKEN: 'there is unexpected text',
};

export class YamlError extends Error {
  readonly offset: number;

  constructor(message: string, offset = 0) {
    super(message);
    this.offset = offset;
  }
}

const NODE_WEIGHT = 64;

function keyOf(item: unknown): unknown {
  return isPair(item) && isScalar(item.key) ? (item.key.source ?? item.key.value) : undefined;
}

/**
 * Weighs what the aliases would add before anything is expanded, and gives that weight. It also drops keys that a
 * later `<<` supplies, because in kubectl, against the specification, the merge wins.
 */
export function prepareAliases(document: Document, allowance: number): number {
  const anchors = new Map<string, { node: Node; weight?: number }>();
  let added = 0;
  const mergedKeys = (value: unknown): unknown[] => {
    const node = isAlias(value) ? anchors.get(value.source)?.node : value;
    if (!isMap(node)) return isCollection(node) ? node.items.flatMap(mergedKeys) : [];
    return node.items.flatMap((item) => (keyOf(item) === '<<' ? mergedKeys(item.value) : [keyOf(item)]));
  };
  const weigh = (node: unknown): number => {
    if (isPair(node) && isCollection(node.key)) {
      throw new YamlError(
        'a key is a mapping or a list, as in a template that has not been rendered',
        node.key.range?.[0],
      );
    }
    if (isPair(node)) return weigh(node.key) + weigh(node.value);
    if (isAlias(node)) {
      const weight = anchors.get(node.source)?.weight;
      if (weight === undefined)
        throw new YamlError('an alias has no anchor before it: quote a value that starts with *', node.range?.[0]);
      if ((added += weight) > allowance)
        throw new YamlError('its aliases expand past the limit of 64 MiB', node.range?.[0]);
      return weight;
    }
    if (!isNode(node)) return 0;
    const entry: { node: Node; weight?: number } = { node };
    if (node.anchor) anchors.set(node.anchor, entry);
    const inside = isCollection(node)
      ? (node.items as unknown[]).reduce((sum: number, item) => sum + weigh(item), 0)
      : (node as { source?: string }).source?.length;
    const merge = isMap(node) ? node.items.findLastIndex((item) => keyOf(item) === '<<') : -1;
    if (isMap(node) && merge > 0) {
      const overridden = new Set(mergedKeys(node.items[merge]?.value));
      node.items = node.items.filter((item, index) => index >= merge || !overridden.has(keyOf(item)));
    }
    return (entry.weight = NODE_WEIGHT + (inside ?? 0));
  };
  weigh(document.contents);
  return added;
}
