import tap, { type Test } from 'tap';

/** A test on the simulator. Its time is virtual, so it has nothing to await, and ends when `play` returns. */
export function scenario(name: string, play: (t: Test) => void) {
  tap.test(name, (t) => {
    play(t);
    t.end();
  });
}
