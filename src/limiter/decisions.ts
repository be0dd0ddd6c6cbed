import type { RateLimitOutage } from "../generated/directives.js";
import type { Call, LimitCharge } from "./call.js";
import type { Limit } from "./limit.js";

interface DecisionBase<Context> {
  /** The limit's `key`, or else its field, as "Type.field". */
  readonly limit: string;
  /** The field that was called. Undefined for `consume`. */
  readonly field: string | undefined;
  readonly context: Context | undefined;
  /** How long the call waited for Redis. Undefined if it did not. */
  readonly storeMs: number | undefined;
}

/** What one limit made of one call. */
export type Decision<Context = unknown> = DecisionBase<Context> &
  (
    | {
        /** "shadow" is a refusal that was not enforced. */
        readonly outcome: "allowed" | "refused" | "shadow";
        readonly cost: number;
        readonly remaining: number;
        readonly retryAfterMs: number | null;
      }
    | { readonly outcome: "outage"; readonly cause: Error; readonly policy: RateLimitOutage; readonly allowed: boolean }
    /** The call could not be counted: no caller, a bad cost, or a hook that failed. */
    | { readonly outcome: "error"; readonly cause: Error }
  );

export type DecisionListener = (decision: Decision) => unknown;

/** An outage is over when the store has answered for this long, so that a partial one is not logged at every call. */
const CALM_MS = 1000;

/** Tells listeners of decisions. Unless the user listens, it logs what must not go unseen. */
export class Decisions {
  readonly #listeners: DecisionListener[] = [];
  readonly #logs: boolean;
  readonly #logged = new Set<string>();
  #inOutage = false;
  #calm: NodeJS.Timeout | undefined;

  constructor(onDecision: DecisionListener | undefined) {
    this.#logs = onDecision === undefined;
    if (onDecision !== undefined) this.listen(onDecision);
  }

  get hasListeners(): boolean {
    return this.#listeners.length > 0;
  }

  listen(listener: DecisionListener): void {
    this.#listeners.push(listener);
  }

  /** The store has answered. Of a refused call, only the limits that had no room are reported. */
  counted(call: Call, allowed: boolean): void {
    if (this.#inOutage && allowed) this.#calm ??= setTimeout(() => this.#endOutage(), CALM_MS).unref();
    if (!this.hasListeners) return;
    const { field, context } = call;
    const storeMs = waitOf(call);
    for (const charge of call.charges) {
      if (!allowed && charge.waitUs === 0) continue;
      const { cost, remaining, retryAfterMs } = charge;
      const limit = charge.limit.summary.name;
      this.#tell({ outcome: outcomeOf(charge), limit, field, context, storeMs, cost, remaining, retryAfterMs });
    }
  }

  outage(call: Call, cause: Error, policy: RateLimitOutage, allowed: boolean): void {
    if (this.#logs) this.#noteOutage(cause);
    const { field, context } = call;
    const storeMs = waitOf(call);
    for (const { limit } of call.charges) {
      this.#tell({ outcome: "outage", limit: limit.summary.name, field, context, storeMs, cause, policy, allowed });
    }
  }

  uncountable(limit: Limit, field: string, context: unknown, cause: Error): void {
    this.#tell({ outcome: "error", limit: limit.summary.name, field, context, storeMs: undefined, cause });
  }

  /** A client is not shown what a hook threw, so the log is. */
  hookFailed(hook: string, error: unknown): void {
    if (this.#logged.has(hook)) return;
    this.#logged.add(hook);
    console.error(`graphql-throttle: ${hook} failed. Its later failures are not logged.`, error);
  }

  #tell(decision: Decision): void {
    for (const listener of this.#listeners) {
      try {
        const result = listener(decision);
        if (result instanceof Promise) result.catch((error) => this.hookFailed("onDecision", error));
      } catch (error) {
        this.hookFailed("onDecision", error);
      }
    }
  }

  #noteOutage(cause: Error): void {
    clearTimeout(this.#calm);
    this.#calm = undefined;
    if (!this.#inOutage) console.error(`graphql-throttle: outage began, onOutage applies: ${cause.message}`);
    this.#inOutage = true;
  }

  #endOutage(): void {
    this.#inOutage = false;
    this.#calm = undefined;
    console.warn("graphql-throttle: outage ended, counting has resumed");
  }
}

function outcomeOf({ waitUs, shadow }: LimitCharge) {
  if (waitUs === 0) return "allowed";
  return shadow ? "shadow" : "refused";
}

function waitOf({ waitedFromMs }: Call): number | undefined {
  return waitedFromMs === undefined ? undefined : performance.now() - waitedFromMs;
}
