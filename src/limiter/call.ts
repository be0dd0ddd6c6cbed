import { digest } from "../digest.js";
import { Action, type Budget, type Charge, type Check, MAX_PERMITS, type Store, UNSPENT } from "../store/store.js";
import { type Arguments, capacityOf, type Limit } from "./limit.js";

/** Long enough that nobody can find values that land on another's count. */
const PART_LENGTH = 15;

/** Where a caller stands in one budget. */
export interface Standing {
  name: string;
  permits: number;
  remaining: number;
  /** Until the budget is whole again. */
  resetMs: number;
}

/** What one call owes to one limit. */
export class LimitCharge implements Charge {
  readonly budget: Budget;
  readonly subject: string;
  readonly capacity: number;
  readonly shadow: boolean;
  remaining = 0;
  waitUs = 0;
  resetUs = 0;
  stamp = UNSPENT;
  /** A refund has been asked for. There is no second. */
  returned = false;

  constructor(
    readonly limit: Limit,
    readonly owner: string,
    readonly part: string,
    readonly permits: number,
    readonly cost: number,
  ) {
    this.budget = limit.budget;
    this.subject = part === "" ? owner : owner + part;
    this.capacity = capacityOf(limit.terms, permits);
    this.shadow = limit.terms.shadow;
  }

  get standing(): Standing {
    const { limit, permits, remaining, resetUs } = this;
    return { name: limit.summary.name, permits, remaining, resetMs: Math.ceil(resetUs / 1000) };
  }

  get retryAfterMs(): number | null {
    if (this.waitUs === 0) return 0;
    return this.waitUs === Infinity || this.budget.leased ? null : Math.ceil(this.waitUs / 1000);
  }
}

/** Throws Uncountable if the arguments give no cost. */
export function chargeFor(limit: Limit, owner: string, args: Arguments, permits: number, cost?: number): LimitCharge {
  const part = limit.valuesOf === undefined ? "" : digest(limit.budget.id + limit.valuesOf(args), PART_LENGTH);
  const price = cost ?? (limit.sizeOf === undefined ? limit.terms.cost : limit.terms.cost * limit.sizeOf(args));
  return new LimitCharge(limit, owner, part, permits, Math.min(Math.ceil(price), MAX_PERMITS + 1));
}

/**
 * One call's way through its limits.
 *
 * What waits for Redis with it is made with `new`, and not as a literal. V8 sees a literal's objects outlive a
 * collection and starts making them in the old space, where each dead one holds on to its whole request.
 */
export class Call implements Check {
  readonly action = Action.SPEND;
  fault: Error | undefined = undefined;
  /** The store that answered, to which refunds go. */
  store: Store | undefined = undefined;
  /** When the call began to wait for the store, if it did and anybody is listening. */
  waitedFromMs: number | undefined = undefined;

  constructor(
    public charges: readonly LimitCharge[],
    readonly field: string | undefined,
    readonly context: unknown,
  ) {}
}
