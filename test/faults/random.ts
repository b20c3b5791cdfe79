/** Seeded numbers in [0, 1), by the Park-Miller generator. */
export function seeded(seed: number) {
  let state = (Math.abs(seed) * 7919) % 2_147_483_646 || 1;
  const next = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  return { next, pick: <T>(items: readonly T[]) => items[Math.floor(next() * items.length)]! };
}
