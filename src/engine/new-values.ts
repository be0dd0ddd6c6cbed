import { seeErrors } from "../setup-error.js";
import { Action, Algorithm, type Count, type Store, UNSPENT } from "../stores/store.js";
import type { LimitCharge, Usage } from "./charge.js";
import type { Refusal } from "./refusal.js";
import type { Verdict } from "./verdict.js";

/**
 * Every new value of a limit's `args` takes room in the store, so one caller may open only `maxValues` of them in a
 * window. Only the store knows which are new: the call is charged first, and that is given back if it was one too many.
 */
export class NewValues {
  /** `tallies` is a synchronous store of this process. */
  constructor(
    readonly maxValues: number,
    readonly tallies: Store,
  ) {}

  /** The verdict as it is, or the one that takes its place. */
  review(verdict: Verdict): Verdict {
    return verdict.refusal === undefined && verdict.charges.some(hasOpener) ? this.#review(verdict) : verdict;
  }

  #review(verdict: Verdict): Verdict {
    for (const usage of verdict.usages) {
      const waitUs = opensCount(usage) ? this.#tally(usage) : 0;
      if (waitUs === 0) continue;
      const { charge } = usage;
      void verdict.giveBack((other) => other === charge || !charge.shadow);
      if (charge.shadow) continue;
      const counts = verdict.usages.map((other) => unpaid(other.count, other.charge === charge ? waitUs : 0));
      return verdict.overruled(this.#refusal(usage, waitUs), counts);
    }
    return verdict;
  }

  /** Counts one more new value, or says how long until there is room for it. */
  #tally({ charge: { budget, opener } }: Usage): number {
    const callerId = opener as string;
    const { counts } = this.tallies.run(Action.SPEND, [
      {
        budget: { id: budget.id, algorithm: Algorithm.FIXED_WINDOW, windowUs: budget.windowUs, leased: false },
        callerId,
        argsHash: "",
        counterId: callerId,
        permits: this.maxValues,
        capacity: this.maxValues,
        cost: 1,
        shadow: false,
      },
    ]);
    return counts[0]?.waitUs ?? 0;
  }

  #refusal({ charge }: Usage, waitUs: number): Refusal {
    const message = `Too many different values: maxValues allows ${this.maxValues} new ones in a window. ${seeErrors("too-many-different-values")}`;
    return { code: "RATE_LIMITED", limit: charge.limit.summary.name, retryAfterMs: Math.ceil(waitUs / 1000), message };
  }
}

/** The count of a call that is refused after all. Only the budget that refuses it has a wait. */
function unpaid(count: Count, waitUs: number): Count {
  return { ...count, granted: 0, spentAt: UNSPENT, remaining: waitUs > 0 ? 0 : count.remaining, waitUs };
}

function hasOpener({ opener }: LimitCharge): boolean {
  return opener !== undefined;
}

/** A concurrency slot's count ends with its call, and so piles up nothing. */
function opensCount({ charge, count }: Usage): boolean {
  const isFirstUse = count.granted > 0 && count.remaining + charge.cost === charge.capacity;
  return isFirstUse && hasOpener(charge) && !charge.budget.leased;
}
