import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { WorkQueue } from '../../src/lib/work-queue.ts';

function queueWith(work: (key: string) => unknown) {
  const started: string[] = [];
  const queue = new WorkQueue({
    workers: { shared: () => 2, most: 4 },
    groupOf: (key) => key.split('/')[0]!,
    work: async (key) => {
      started.push(key);
      await work(key);
      return undefined;
    },
    onError: (_key, error) => t.error(error),
  });
  queue.start();
  return { queue, started };
}

const keys = Array.from({ length: 100 }, (_, n) => `shop/${n}`);

async function turns(count: number) {
  for (let turn = 0; turn < count; turn++) await nextTurn();
}

t.test('news goes ahead of the backlog, even if that has stalled', async (t) => {
  const { queue, started } = queueWith(() => new Promise(() => undefined));
  keys.forEach(queue.addToBacklog);
  await turns(5);
  queue.add('shop/99');
  await turns(5);
  t.same([started, queue.depth], [['shop/0', 'shop/1', 'shop/99'], 97]);
});

t.test('a key that is both news and in the backlog is worked on once', async (t) => {
  const { queue, started } = queueWith(() => undefined);
  queue.add('shop/50');
  keys.forEach(queue.addToBacklog);
  queue.add('shop/99');
  await turns(300);
  t.same([started.toSorted(), queue.depth], [keys.toSorted(), 0]);
});

t.test('work with no I/O in it gives way to the event loop after each key', async (t) => {
  const { queue, started } = queueWith(() => undefined);
  for (const key of ['a/1', 'b/1', 'c/1']) queue.add(key);
  await nextTurn();
  t.same(started, ['a/1']);
});

t.test('a key that comes into the backlog while it is worked on gets another look', async (t) => {
  const { queue, started } = queueWith(() => turns(3));
  queue.add('shop/1');
  await nextTurn();
  queue.addToBacklog('shop/1');
  await turns(20);
  t.same(started, ['shop/1', 'shop/1']);
});

t.test('the backlog gets only the workers that news leaves', async (t) => {
  const { queue, started } = queueWith(() => new Promise(() => undefined));
  for (const key of ['a/1', 'b/1', 'c/1', 'd/1']) queue.add(key);
  await turns(10);
  keys.forEach(queue.addToBacklog);
  await turns(10);
  t.same(started, ['a/1', 'b/1', 'c/1', 'd/1']);
});
