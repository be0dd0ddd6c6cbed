import { Action, areSameCharges, type Charge, type Count, involvesBan, sharesOf } from "../store.js";
import type { Check } from "./check.js";
import { banKeyOf } from "./keys.js";
import { decode, encode, involvesCount, keyCountOf, type Question, withBans } from "./wire.js";

/** Checks that ask the same. Redis is told for how many calls, and says how many of them fit. */
class Entry implements Question {
  // No literal, for the reason given at `Check`.
  readonly checks = new Array(1) as [Check, ...Check[]];
  readonly action: Action;
  readonly charges: readonly Charge[];
  calls: number;

  /** `earlier` is the entry before this one whose first charge has the same `callerId`. */
  constructor(
    check: Check,
    readonly earlier: Entry | undefined,
  ) {
    this.checks[0] = check;
    this.action = check.action;
    this.charges = check.charges;
    this.calls = check.calls;
  }

  /** Whether its first charge is to the same counter, given that it has the same caller. */
  startsLike({ budget, argsHash }: Charge): boolean {
    const first = this.charges[0] as Charge;
    return first.budget === budget && first.argsHash === argsHash;
  }

  answer(counts: Count[] | undefined): void {
    if (counts === undefined) {
      const damage = new Error("A key in Redis held a value that is not a count, and has been deleted");
      for (const check of this.checks) check.fault = damage;
    } else if (this.checks.length === 1) {
      this.checks[0].counts = counts;
    } else {
      let first = 0;
      for (const check of this.checks) {
        check.counts = sharesOf(counts, this.charges, first, check.calls);
        first += check.calls;
      }
    }
  }
}

/** The checks of one script call, in order, with those that are alike merged. */
export class CheckList {
  readonly keys: string[] = [];
  readonly #entries: Entry[] = [];
  /** The last entry for each `callerId`. It is made for the second entry, which many lists never have. */
  #latest: Map<string, Entry> | undefined;

  get checks(): Check[] {
    return this.#entries.flatMap((entry) => entry.checks);
  }

  /** Joins the last check on the same count if the two are alike, so that costs are paid in the order asked. */
  add(check: Check, keyOf: (charge: Charge) => string): void {
    const first = check.charges[0] as Charge;
    const latest = this.#latestFor(first.callerId);
    let entry = latest;
    while (entry !== undefined && !entry.startsLike(first)) entry = entry.earlier;
    if (
      check.action === Action.SPEND &&
      entry?.action === Action.SPEND &&
      areSameCharges(check.charges, entry.charges)
    ) {
      entry.checks.push(check);
      entry.calls += check.calls;
      return;
    }
    entry = new Entry(check, latest);
    if (this.#entries.length > 0) this.#latest ??= new Map();
    this.#latest?.set(first.callerId, entry);
    this.#entries.push(entry);
    for (const charge of check.charges) {
      const key = keyOf(charge);
      if (involvesCount(charge)) this.keys.push(key);
      if (involvesBan(check.action, charge)) this.keys.push(banKeyOf(key));
    }
  }

  encode(deadlineUs: number): Buffer {
    return encode(this.#entries, deadlineUs);
  }

  /** Answers every check from the script's reply. `onAnswer` hears of the last of each kind. */
  answer(reply: Buffer, onAnswer: (check: Check) => void): void {
    let first = 0;
    for (const entry of this.#entries) {
      const size = keyCountOf(entry);
      const counts = decode(reply, first, size);
      entry.answer(counts && withBans(entry, counts));
      first += size;
      onAnswer(entry.checks.at(-1) as Check);
    }
  }

  /** V8 may have put these arrays in the old space, from where they would keep every call alive long after its end. */
  clear(): void {
    this.#entries.length = this.keys.length = 0;
    this.#latest = undefined;
  }

  #latestFor(callerId: string): Entry | undefined {
    const first = this.#entries[0];
    return this.#latest?.get(callerId) ?? (first?.charges[0]?.callerId === callerId ? first : undefined);
  }
}
