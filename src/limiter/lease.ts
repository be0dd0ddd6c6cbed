import { Action, isSpent, newCheck, UNSPENT } from "../store/store.js";
import type { Call } from "./call.js";

const LONGEST_INTERVAL_MS = 3_600_000;

/**
 * Keeps a call's concurrency slots for as long as it runs, by renewing them three times a lease. Returns the function
 * that stops this; the slots can be given back once its promise, if any, has resolved.
 */
export function keepLeases(call: Call): () => Promise<void> | undefined {
  const held = call.charges.filter((charge) => charge.budget.leased && isSpent(charge));
  if (held.length === 0) return () => undefined;
  let renewing: Promise<void> | undefined;

  const renew = async () => {
    const check = newCheck(Action.RENEW, held);
    await call.store?.run(check);
    // The slot may or may not have moved. Giving back the old stamp could free someone else's, so it is left to lapse.
    if (check.fault !== undefined) for (const charge of held) charge.stamp = UNSPENT;
    renewing = undefined;
  };
  const everyMs = Math.min(LONGEST_INTERVAL_MS, ...held.map((charge) => charge.budget.windowUs / 3000));
  const timer = setInterval(() => {
    renewing ??= renew();
  }, everyMs).unref();

  return () => {
    clearInterval(timer);
    return renewing;
  };
}
