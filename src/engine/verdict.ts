import { after } from "../promises.js";
import { Action, type Count, refuses, type Store, sharesOf, UNSPENT } from "../stores/store.js";
import { type LimitCharge, retryAfterMsOf, type Usage } from "./charge.js";
import { overLimit, type Refusal } from "./refusal.js";

/** What the engine made of one request. It can give back what the request was charged. */
export class Verdict {
  /** The store that counted, to which refunds go. Undefined if none did. */
  readonly #store: Store | undefined;
  #counts: readonly Count[];
  /** The call's number among several that paid together, until its own counts are worked out from theirs. */
  #place: number | undefined;
  /** When each charge was paid, or UNSPENT for one that is no longer held. The counts say, until there is a change. */
  #paidAt: number[] | undefined;

  /** Without a `refusal` the call may run. `cause` is the error that kept it from being charged, if one did. */
  constructor(
    readonly refusal: Refusal | undefined,
    readonly charges: readonly LimitCharge[],
    counts: readonly Count[],
    store: Store | undefined,
    readonly cause?: Error,
  ) {
    this.#counts = counts;
    this.#store = store;
  }

  static of(charges: readonly LimitCharge[], counts: readonly Count[], store: Store): Verdict {
    return new Verdict(refusalFor(charges, counts), charges, counts, store);
  }

  /** For one of several calls that paid together. Mostly nothing asks for its share of their `counts`. */
  static among(charges: readonly LimitCharge[], counts: readonly Count[], store: Store, place: number): Verdict {
    const verdict = new Verdict(undefined, charges, counts, store);
    verdict.#place = place;
    return verdict;
  }

  /** One for each charge, or none if no store answered. A refund shows in them. */
  get counts(): readonly Count[] {
    if (this.#place !== undefined) this.#counts = sharesOf(this.#counts, this.charges, this.#place, 1);
    this.#place = undefined;
    return this.#counts;
  }

  /** Whether `next` is for a later call that paid together with this one, and so shows at least as much spent. */
  isOutdatedBy(next: Verdict | undefined): boolean {
    return next !== undefined && next.#place !== undefined && next.#counts === this.#counts;
  }

  get usages(): Usage[] {
    return this.counts.map((count, index) => ({ charge: this.charges[index] as LimitCharge, count }));
  }

  /** Gives back the chosen charges, each at most once. One that meets an outage stays spent. */
  giveBack(chosen: (charge: LimitCharge) => boolean): Promise<void> | undefined {
    return this.#change(Action.REFUND, chosen);
  }

  /** The same call, refused after all. */
  overruled(refusal: Refusal, counts: readonly Count[]): Verdict {
    return new Verdict(refusal, this.charges, counts, this.#store);
  }

  /** Extends the call's concurrency slots by a lease. */
  renew(): Promise<void> | undefined {
    return this.#change(Action.RENEW, (charge) => charge.budget.leased);
  }

  #change(action: Action, chosen: (charge: LimitCharge) => boolean): Promise<void> | undefined {
    this.#paidAt ??= this.counts.map(({ spentAt }) => spentAt);
    const paidAt = this.#paidAt;
    const indexes = paidAt
      .map((_, index) => index)
      .filter((index) => paidAt[index] !== UNSPENT && chosen(this.charges[index] as LimitCharge));
    if (indexes.length === 0 || this.#store === undefined) return;
    const paid = indexes.map((index) => (this.charges[index] as LimitCharge).paid(paidAt[index] as number, 1));
    // After a fault nobody knows what is held. Giving it back later could free someone else's, so it is left to lapse.
    for (const index of indexes) paidAt[index] = UNSPENT;
    const answer = this.#store.run(action, paid);
    return after(answer.ready, (): undefined => {
      const counts = this.#counts.slice();
      for (const [at, count] of answer.counts.entries()) {
        counts[indexes[at] as number] = count;
        paidAt[indexes[at] as number] = count.spentAt;
      }
      this.#counts = counts;
    });
  }
}

/** Refuses with the longest wait, so that a retry after it passes every limit. */
function refusalFor(charges: readonly LimitCharge[], counts: readonly Count[]): Refusal | undefined {
  let longest: LimitCharge | undefined;
  let longestMs: number | null = 0;
  for (let index = 0; index < counts.length; index++) {
    const charge = charges[index] as LimitCharge;
    const count = counts[index] as Count;
    if (!refuses(charge, count)) continue;
    const retryAfterMs = retryAfterMsOf(charge, count);
    if ((retryAfterMs ?? Infinity) <= (longestMs ?? Infinity)) continue;
    longest = charge;
    longestMs = retryAfterMs;
  }
  const refusal = longest && overLimit(longest.limit, longest.capacity, longestMs);
  return refusal !== undefined && counts.some(({ banned }) => banned) ? { ...refusal, banned: true } : refusal;
}
