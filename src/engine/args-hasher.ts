import type { Limit } from "../limits/limit.js";
import { type ArgumentPath, hashValues, jsonOf } from "../limits/values.js";
import { ArgsLedger } from "./args-ledger.js";

const SHORT = 256;

/** Hashes one operation's argument values. Most operations have a single short one, which is not worth a ledger. */
export class ArgsHasher {
  #firstLimit: Limit | undefined;
  #firstValue: unknown;
  #ledger: ArgsLedger | undefined;

  /** `values` has one for each of the limit's `args`. */
  hash(limit: Limit, values: readonly unknown[]): string {
    const isFirst = this.#firstLimit === undefined && this.#ledger === undefined;
    if (isFirst && values.length === 1 && isShort(values[0])) {
      this.#firstLimit = limit;
      this.#firstValue = values[0];
      return hashValues(limit.budget.id, jsonOf(values[0], (limit.splitBy[0] as ArgumentPath).canonical));
    }
    if (this.#ledger === undefined) {
      this.#ledger = new ArgsLedger();
      if (this.#firstLimit !== undefined) this.#ledger.hash(this.#firstLimit, [this.#firstValue]);
    }
    return this.#ledger.hash(limit, values);
  }
}

function isShort(value: unknown): boolean {
  return typeof value === "string" ? value.length <= SHORT : typeof value !== "object";
}
