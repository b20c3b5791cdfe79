import { existsSync, readFileSync } from 'node:fs';
import { SourceMap, type SourceMapPayload } from 'node:module';

/** Turns a bundle's positions into the source's. Node's own support would keep every map in memory from the start. */
export function mapStack(stack: string): string {
  return stack.replace(/(file:\/\/\S+\.mjs):(\d+):(\d+)/g, (position, file: string, line: string, column: string) => {
    const path = new URL(`${file}.map`);
    if (!existsSync(path)) return position;
    const map = new SourceMap(JSON.parse(readFileSync(path, 'utf8')) as SourceMapPayload);
    const origin = map.findOrigin(Number(line), Number(column));
    return 'fileName' in origin
      ? `${origin.fileName.replace(/^(\.\.\/)+/, '')}:${origin.lineNumber}:${origin.columnNumber}`
      : position;
  });
}
