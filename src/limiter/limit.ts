import { digest } from "../digest.js";
import type { RateLimitAlgorithm, RateLimitOutage, RateLimitScope } from "../generated/directives.js";
import { Algorithm, type Budget } from "../store/store.js";

export type Arguments = Readonly<Record<string, unknown>>;

/** What a directive says, checked and with its defaults. A cooldown has one permit; a lease is an `expire`. */
export interface Terms {
  readonly directive: "rateLimit" | "cooldown" | "concurrencyLimit";
  readonly key: string | undefined;
  readonly permits: number;
  readonly expire: number;
  readonly algorithm: RateLimitAlgorithm;
  readonly burst: number | undefined;
  readonly cost: number;
  readonly costArgs: readonly string[];
  readonly by: RateLimitScope;
  readonly args: readonly string[];
  readonly msg: string | undefined;
  readonly refundOnError: boolean;
  readonly shadow: boolean;
  readonly onOutage: RateLimitOutage | undefined;
}

/** A limit as the `override` hook sees it. */
export interface LimitSummary {
  /** The limit's `key`, or else its field, as "Type.field". */
  readonly name: string;
  readonly permits: number;
  /** In seconds. */
  readonly expire: number;
}

/** Terms at work on one field. */
export interface Limit {
  readonly terms: Terms;
  readonly summary: LimitSummary;
  readonly budget: Budget;
  /** The values of `terms.args`, as JSON that is equal when they are. */
  readonly valuesOf: ((args: Arguments) => string) | undefined;
  /** max(1, the sum of `terms.costArgs`). */
  readonly sizeOf: ((args: Arguments) => number) | undefined;
}

/** Keys and names match whatever their letter case and outer spaces. */
export function fold(name: string): string {
  return name.trim().toLowerCase();
}

/**
 * What makes two limits count in one budget. The size is left out, so that a new `permits` keeps the counts. The
 * window and algorithm are in, so that old and new terms never read each other's values during a rolling deploy.
 * This is part of the stored format.
 */
export function identityOf(terms: Terms, field: string): string {
  const { directive, key, algorithm, expire, by, args } = terms;
  if (key === undefined) return JSON.stringify([field, directive, args, algorithm, expire, by]);
  return JSON.stringify([fold(key), directive === "concurrencyLimit", args.length, algorithm, expire, by]);
}

export class LimitBudget implements Budget {
  readonly algorithm: Algorithm;
  readonly windowUs: number;
  readonly leased: boolean;
  readonly #terms: Terms;
  readonly #field: string;
  readonly #rank: number;
  #id: string | undefined;

  /** `rank` tells apart limits of one field that have the same identity. */
  constructor(terms: Terms, field: string, rank = 0) {
    this.algorithm = Algorithm[terms.algorithm];
    this.leased = terms.directive === "concurrencyLimit";
    // A call in flight is a use of a sliding window that is renewed until it ends. A use can count for a 64th too long,
    // and a lease must not.
    this.windowUs = Math.round(terms.expire * 1e6 * (this.leased ? 64 / 65 : 1));
    this.#terms = terms;
    this.#field = field;
    this.#rank = rank;
  }

  /** Hashed on first use, which most limits of a large schema are far from at start-up. */
  get id(): string {
    this.#id ??= digest(identityOf(this.#terms, this.#field) + this.#rank, 10);
    return this.#id;
  }
}

export function capacityOf({ burst }: Terms, permits: number): number {
  return permits === 0 ? 0 : (burst ?? permits);
}
