import type { RateLimitOutage } from "../generated/directives.js";
import { Action, type Store } from "../stores/store.js";
import type { LimitCharge } from "./charge.js";
import { overLimit, unavailable } from "./refusal.js";
import { Verdict } from "./verdict.js";

const STRICTNESS: Record<RateLimitOutage, number> = { ALLOW: 0, LOCAL: 1, DENY: 2 };

/** Decides the calls that the store could not answer for. */
export class OutagePolicy {
  /** `local` is the synchronous store of the LOCAL policy. Without one, LOCAL denies. */
  constructor(
    readonly fallback: RateLimitOutage,
    readonly local: Store | undefined,
  ) {}

  /** The strictest policy of the limits that are enforced is the call's. */
  decide(charges: readonly LimitCharge[]): { policy: RateLimitOutage; verdict: Verdict } {
    const enforced = charges.filter((charge) => !charge.shadow);
    const policyOf = (charge: LimitCharge) => charge.limit.config.onOutage ?? this.fallback;
    const [strictest] = enforced.toSorted((a, b) => STRICTNESS[policyOf(b)] - STRICTNESS[policyOf(a)]);
    const policy = strictest === undefined ? "ALLOW" : policyOf(strictest);

    if (policy === "LOCAL" && this.local !== undefined) {
      // An outage bans nobody.
      const withoutBans = charges.map((charge) => ({ ...charge, bansUs: undefined }));
      const { fault, counts } = this.local.run(Action.SPEND, withoutBans);
      if (fault === undefined) return { policy, verdict: Verdict.of(charges, counts, this.local) };
    }
    // It takes no store to know that a cost is above its budget.
    const tooDear = enforced.find((charge) => charge.cost > charge.capacity);
    let refusal = tooDear && overLimit(tooDear.limit, tooDear.capacity, null);
    if (strictest !== undefined && policy !== "ALLOW") refusal ??= unavailable(strictest.limit);
    return { policy, verdict: new Verdict(refusal, charges, [], undefined) };
  }
}
