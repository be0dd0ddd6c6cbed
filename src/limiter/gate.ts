import type { RateLimitOutage } from "../generated/directives.js";
import { Action, isSpent, newCheck, refuses, type Store } from "../store/store.js";
import { type Call, LimitCharge } from "./call.js";
import type { Decisions } from "./decisions.js";
import { overLimit, type Refusal, unavailable } from "./refusal.js";

const STRICTNESS: Record<RateLimitOutage, number> = { ALLOW: 0, LOCAL: 1, DENY: 2 };

/** Decides calls: by the store's answer, or by the outage policy when there is none. */
export class Gate {
  readonly #store: Store;
  readonly #local: Store | undefined;
  readonly #onOutage: RateLimitOutage;
  readonly #decisions: Decisions;

  /** `local` is the synchronous store of the LOCAL policy. Without one, LOCAL denies. */
  constructor(store: Store, local: Store | undefined, onOutage: RateLimitOutage, decisions: Decisions) {
    this.#store = store;
    this.#local = local;
    this.#onOutage = onOutage;
    this.#decisions = decisions;
  }

  /** Puts the call to the store. Follow with `decide`, after the promise if there is one. */
  ask(call: Call): Promise<void> | undefined {
    if (call.charges.length === 0) return;
    const answered = this.#store.run(call);
    if (answered !== undefined && this.#decisions.hasListeners) call.waitedFromMs = performance.now();
    return answered;
  }

  /** Undefined lets the call run. */
  decide(call: Call): Refusal | undefined {
    if (call.fault !== undefined) return this.#decideInOutage(call, call.fault);
    if (call.charges.length === 0) return;
    call.store = this.#store;
    const refusal = longestRefusal(call.charges);
    this.#decisions.counted(call, refusal === undefined);
    return refusal;
  }

  /** Clears or reads counts. Rejects in an outage: there is no call for a policy to decide. */
  async administer(action: typeof Action.PEEK | typeof Action.RESET, charges: readonly LimitCharge[]): Promise<void> {
    if (charges.length === 0) return;
    if (action === Action.RESET) this.#local?.run(newCheck(action, charges));
    const check = newCheck(action, charges);
    await this.#store.run(check);
    if (check.fault === undefined) return;
    const error = new Error(`The rate limit store cannot answer: ${check.fault.message}`, { cause: check.fault });
    throw Object.assign(error, { code: "RATE_LIMIT_UNAVAILABLE" });
  }

  async close(): Promise<void> {
    await Promise.all([this.#store.close(), this.#local?.close()]);
  }

  #decideInOutage(call: Call, cause: Error): Refusal | undefined {
    let policy: RateLimitOutage = "ALLOW";
    let strictest = "";
    for (const { shadow, limit } of call.charges) {
      const own = limit.terms.onOutage ?? this.#onOutage;
      if (!shadow && STRICTNESS[own] > STRICTNESS[policy]) [policy, strictest] = [own, limit.summary.name];
    }
    // The store may yet write to the charges that it was given.
    call.charges = call.charges.map((old) => new LimitCharge(old.limit, old.owner, old.part, old.permits, old.cost));

    let refusal: Refusal | undefined;
    if (policy === "LOCAL" && this.#countLocally(call)) {
      refusal = longestRefusal(call.charges);
    } else {
      // It takes no store to know that a cost is above its budget.
      for (const charge of call.charges) if (charge.cost > charge.capacity) charge.waitUs = Infinity;
      refusal = longestRefusal(call.charges) ?? (policy === "ALLOW" ? undefined : unavailable(strictest));
    }
    this.#decisions.outage(call, cause, policy, refusal === undefined);
    return refusal;
  }

  #countLocally(call: Call): boolean {
    const check = newCheck(Action.SPEND, call.charges);
    this.#local?.run(check);
    if (check.fault === undefined) call.store = this.#local;
    return call.store !== undefined;
  }
}

/** Gives back the chosen charges of a call that ran, each at most once. One that meets an outage stays spent. */
export function giveBack(call: Call, chosen: (charge: LimitCharge) => boolean): Promise<void> | undefined {
  const charges = call.charges.filter((charge) => isSpent(charge) && !charge.returned && chosen(charge));
  if (charges.length === 0) return;
  for (const charge of charges) charge.returned = true;
  return call.store?.run(newCheck(Action.REFUND, charges));
}

function longestRefusal(charges: readonly LimitCharge[]): Refusal | undefined {
  let longest: LimitCharge | undefined;
  for (const charge of charges) {
    if (!refuses(charge)) continue;
    if (longest === undefined || (charge.retryAfterMs ?? Infinity) > (longest.retryAfterMs ?? Infinity))
      longest = charge;
  }
  if (longest === undefined) return;
  const { limit, retryAfterMs, budget, capacity } = longest;
  return overLimit(limit.summary.name, limit.terms.msg, retryAfterMs, budget.leased && capacity > 0);
}
