import type { Limit } from "../limits/limit.js";
import { type ArgumentPath, hashValues, jsonOf } from "../limits/values.js";
import { ArgsLedger, type Hashed } from "./args-ledger.js";

/** Hashes one operation's argument values. Most operations have a single scalar, which is not worth a ledger. */
export class ArgsHasher {
  #first: Hashed | undefined;
  #ledger: ArgsLedger | undefined;

  /** `values` has one for each of the limit's `args`. */
  hash(limit: Limit, values: readonly unknown[]): string {
    const raw = values[0];
    if (this.#first === undefined && this.#ledger === undefined && values.length === 1 && typeof raw !== "object") {
      const json = jsonOf(raw, (limit.splitBy[0] as ArgumentPath).canonical);
      this.#first = { limit, raw, json, hash: hashValues(limit.budget.id, json) };
      return this.#first.hash;
    }
    this.#ledger ??= new ArgsLedger(this.#first);
    return this.#ledger.hash(limit, values);
  }
}
