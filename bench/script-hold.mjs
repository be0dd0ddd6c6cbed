import { setTimeout as sleep } from "node:timers/promises";
import { createLimiter } from "../dist/esm/index.js";

const limit = { key: "hold", permits: 1000, expire: 2 };

/**
 * The script's slowest work, in microseconds a call: a batch of 32 full sliding windows, each of which it has to walk to
 * the end. Once to find the wait for a cost of the whole budget, and once to drop uses that have all expired together.
 */
export async function scriptHold({ url, admin }) {
  const limiter = createLimiter({ store: url, timeoutMs: 10_000 });
  const batch = (cost) => Promise.all(Array.from({ length: 32 }, (_, user) => limiter.consume(limit, { user }, cost)));
  async function timed(cost) {
    await admin.config("RESETSTAT");
    await batch(cost);
    return Number(/evalsha:calls=1,usec=(\d+)/.exec(await admin.info("commandstats"))[1]);
  }
  const [walks, drops] = [[], []];
  for (let round = 0; round < 3; round++) {
    for (let cell = 0; cell < 64; cell++) await Promise.all([batch(1), sleep(2000 / 64)]);
    walks.push(await timed(limit.permits - 1));
    await sleep(1880);
    drops.push(await timed(1));
  }
  await limiter.close();
  const middle = (values) => values.sort((a, b) => a - b)[1];
  return [
    ["Refusing a cost of the whole budget", middle(walks)],
    ["Dropping nearly all uses at once", middle(drops)],
  ];
}
