// Many calls that are about to be made can be charged in one check, and then have their verdicts at once.
import { Action, type Answer, areSameCharges, type Count, type Store, sharesOf } from "../stores/store.js";
import type { LimitCharge } from "./charge.js";
import { Verdict } from "./verdict.js";

const UNASKED: Answer = { ready: undefined, fault: undefined, counts: [] };

/** Calls that make the same charges. They are answered as if each had asked in turn. */
export class Prepaid {
  calls = 0;
  /** When they began to wait for the store. */
  askedAtMs: number | undefined;
  #answer = UNASKED;
  #taken = 0;
  /** Once one call is refused, so are all the rest, in the same way. */
  #refused: Verdict | undefined;

  constructor(
    readonly charges: readonly LimitCharge[],
    readonly store: Store,
  ) {}

  /** Asks the store, once, when `calls` is known. Gives what to wait for before `take`. */
  ask(): Promise<void> | undefined {
    if (this.#answer !== UNASKED || this.charges.length === 0) return undefined;
    this.#answer = this.store.run(Action.SPEND, this.charges, this.calls);
    if (this.#answer.ready !== undefined) this.askedAtMs = performance.now();
    return this.#answer.ready;
  }

  /** Why the store could not answer. There is then nothing to take. */
  get fault(): Error | undefined {
    return this.#answer.fault;
  }

  /** The verdict for the next call. */
  take(): Verdict {
    const { counts } = this.#answer;
    const place = this.#taken++;
    if (counts.every(({ granted }) => granted > place)) return Verdict.among(this.charges, counts, this.store, place);
    if (this.#refused !== undefined) return this.#refused;
    const verdict = Verdict.of(this.charges, sharesOf(counts, this.charges, place, 1), this.store);
    if (verdict.refusal !== undefined) this.#refused = verdict;
    return verdict;
  }

  /** Gives back what was charged for calls that have not come. */
  giveBackRest(): void {
    const unused = this.#answer.counts.flatMap(({ granted, spentAt }: Count, index) => {
      const charge = this.charges[index] as LimitCharge;
      return granted > this.#taken ? charge.paid(spentAt, granted - this.#taken) : [];
    });
    this.#taken = this.calls;
    if (unused.length > 0) this.store.run(Action.REFUND, unused);
  }
}

/**
 * One Prepaid for each bill, the same for those that are alike. Undefined if two that differ meet in a budget: what each
 * gets would then depend on the order of the calls.
 */
export function groupBills(bills: readonly (readonly LimitCharge[])[], store: Store): Prepaid[] | undefined {
  if (bills.length === 1) return bills.map((charges) => new Prepaid(charges, store));
  const byCounter = new Map<string, Prepaid>();
  const groups: Prepaid[] = [];
  for (const charges of bills) {
    const counters = charges.map(({ budget, counterId }) => budget.id + counterId);
    const met = counters.map((counter) => byCounter.get(counter)).find((other) => other !== undefined);
    if (met !== undefined && !areSameCharges(met.charges, charges)) return undefined;
    const group = met ?? new Prepaid(charges, store);
    for (const counter of counters) byCounter.set(counter, group);
    groups.push(group);
  }
  return groups;
}

/** Gives what to wait for, if anything. */
export function askAll(groups: readonly Prepaid[]): Promise<unknown> | undefined {
  const waits = groups.map((prepaid) => prepaid.ask()).filter((ready) => ready !== undefined);
  return waits.length > 1 ? Promise.all(waits) : waits[0];
}
