import { readFileSync } from 'node:fs';
import t from 'tap';
import { controllerFlags } from '../../src/cli/controller/flags.ts';
import { Annotation, eventTypes, phases, ReloaderAnnotation } from '../../src/core/workload/names.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';

const page = (name: string) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8');

/** The cells of each table row of a section that begins with something in backticks. */
function rows(section: string) {
  const text =
    page('reference')
      .split('\n## ')
      .find((part) => part.startsWith(`${section}\n`)) ?? '';
  return [...text.matchAll(/^\| `(.*)/gm)].map(([, row = '']) =>
    row.split('|').map((cell) => cell.replaceAll('`', '').trim()),
  );
}
const namesIn = (section: string) => rows(section).map(([name]) => name);

t.same(namesIn('Annotations').sort(), Object.values(Annotation).sort());
t.same(namesIn('Phases'), phases);
t.same(
  rows('Events').map(([reason, type]) => [reason, type]),
  Object.entries(eventTypes),
);
t.same(
  namesIn('Flags'),
  Object.keys(controllerFlags).map((name) => `--${name}`),
);
t.has(
  Object.fromEntries(rows('Flags')),
  Object.fromEntries(
    Object.entries(controllerFlags).flatMap(([name, { initial }]) => (initial ? [[`--${name}`, initial]] : [])),
  ),
);
const exposed = await new Metrics().render({
  leading: true,
  standings: [],
  queueDepth: 0,
  activeReconciles: 0,
  inFlight: 0,
  judged: 0,
  watches: [],
});
t.same(namesIn('Metrics').sort(), exposed.match(/(?<=# TYPE )\w+/g)?.sort());
t.same(
  Object.values(ReloaderAnnotation).filter((name) => !page('migration').includes(`\`${name}\``)),
  [],
);
