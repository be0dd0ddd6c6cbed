// The contract between the limiter and a store. Times are whole microseconds on the store's own clock.

/** The numbers are those of throttle.lua. */
export const Algorithm = { SLIDING_WINDOW: 1, TOKEN_BUCKET: 2, FIXED_WINDOW: 3 } as const;
export type Algorithm = (typeof Algorithm)[keyof typeof Algorithm];

/** The numbers are those of throttle.lua. */
export const Action = {
  /** Takes `cost` from every budget, or from none if one that is not in shadow lacks it. */
  SPEND: 1,
  /** Answers as SPEND would, and takes nothing. */
  PEEK: 2,
  /** Gives back what was taken at `stamp`, if that still counts. */
  REFUND: 3,
  /** Moves what was taken at `stamp` to the present, whether or not there is room. */
  RENEW: 4,
  /** Forgets everything that was taken. */
  RESET: 5,
} as const;
export type Action = (typeof Action)[keyof typeof Action];

/** The `stamp` of a charge that took nothing. */
export const UNSPENT = -1;

/** The largest budget. A cost of one more is refused by any of them. */
export const MAX_PERMITS = 2 ** 31 - 1;

/** What decides the shape of a stored count. Its size does not, so `permits` can change while counts live on. */
export interface Budget {
  /** The same in every process, and safe in a key. */
  readonly id: string;
  readonly algorithm: Algorithm;
  readonly windowUs: number;
  /** Its permits are calls in flight: they can come back at any moment. */
  readonly leased: boolean;
}

/** One budget's part in a check. The store fills in the fields that are not read-only. */
export interface Charge {
  readonly budget: Budget;
  /** The caller, or "" when everybody shares the budget. */
  readonly owner: string;
  /** A fixed-length digest of the argument values that split the budget, or "". */
  readonly part: string;
  /** `owner + part`: whose count this is, within the budget. */
  readonly subject: string;
  /** The permits that come back per window. */
  readonly permits: number;
  /** The most permits that can be out at once. */
  readonly capacity: number;
  readonly cost: number;
  readonly shadow: boolean;

  remaining: number;
  /** Until this budget has room for `cost`: 0 if it had, Infinity if it never will. */
  waitUs: number;
  /** Until the budget is whole again. */
  resetUs: number;
  /** When `cost` was taken, or UNSPENT. */
  stamp: number;
}

/** One atomic action on charges, no two of which have the same budget. */
export interface Check {
  readonly action: Action;
  readonly charges: readonly Charge[];
  /** Why the store has no answer. The charges then say nothing. */
  fault: Error | undefined;
}

export interface Store {
  /** Answers in the check itself: at once, or by the time the promise resolves. It never throws or rejects. */
  run(check: Check): Promise<void> | undefined;
  close(): Promise<void>;
}

export function newCheck(action: Action, charges: readonly Charge[]): Check {
  return { action, charges, fault: undefined };
}

/** Whether this charge, once answered, stops its call. */
export function refuses(charge: Charge): boolean {
  return charge.waitUs > 0 && !charge.shadow;
}

export function isSpent(charge: Charge): boolean {
  return charge.stamp !== UNSPENT;
}

/** Whether the two ask the same of the same count, so that one answer serves both. */
export function isSameCharge(a: Charge, b: Charge): boolean {
  return (
    a.budget === b.budget &&
    a.subject === b.subject &&
    a.cost === b.cost &&
    a.permits === b.permits &&
    a.capacity === b.capacity &&
    a.shadow === b.shadow
  );
}
