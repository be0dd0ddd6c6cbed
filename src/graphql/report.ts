import { collectFields } from "@graphql-tools/utils";
import { type GraphQLResolveInfo, isNonNullType } from "graphql";
import type { Call, LimitCharge } from "../limiter/call.js";
import type { Refusal } from "../limiter/refusal.js";

/** Where a plugin leaves an operation's report on its context. Shared by the ESM and CJS builds. */
const REPORT = Symbol.for("graphql-throttle.report");

export function reportOn(context: unknown): Report | undefined {
  return (context as { [REPORT]?: Report } | undefined)?.[REPORT];
}

/** What the limits made of one operation. Fields add to it, and a plugin reads it for the response. */
export class Report {
  /** The enforced rate limits that a store answered for. A later refund shows in them. */
  readonly charges: LimitCharge[] = [];
  /** The longest stated wait, or 0. */
  retryAfterMs = 0;
  #open = true;
  #roots: { readonly info: GraphQLResolveInfo; readonly refused: Set<unknown>; haltedAt?: unknown } | undefined;

  constructor(context: object) {
    (context as { [REPORT]?: Report })[REPORT] = this;
  }

  /** `atOnce` says that the refusal came before the executor could start on the next field. */
  add(call: Call, refusal: Refusal | undefined, info: GraphQLResolveInfo, atOnce: boolean): void {
    if (!this.#open) return;
    if (call.store !== undefined) {
      for (const charge of call.charges) if (!charge.shadow && !charge.budget.leased) this.charges.push(charge);
    }
    if (refusal?.code !== "RATE_LIMITED") return;
    this.retryAfterMs = Math.max(this.retryAfterMs, refusal.retryAfterMs ?? 0);
    if (info.path.prev !== undefined) return;
    this.#roots ??= { info, refused: new Set() };
    this.#roots.refused.add(info.path.key);
    // The executor starts no root field after a non-null one has failed.
    if (isNonNullType(info.returnType) && (atOnce || info.operation.operation === "mutation")) {
      this.#roots.haltedAt ??= info.path.key;
    }
  }

  /** Whether the operation did no work at all, because of limits. */
  get whollyRefused(): boolean {
    if (this.#roots === undefined) return false;
    const { info, refused, haltedAt } = this.#roots;
    const { schema, fragments, variableValues, parentType, operation } = info;
    for (const [key, nodes] of collectFields(schema, fragments, variableValues, parentType, operation.selectionSet)
      .fields) {
      if (key === haltedAt) break;
      if (!refused.has(key) && nodes[0]?.name.value !== "__typename") return false;
    }
    return true;
  }

  /** The response has gone, though a subscription's events may go on for good. */
  close(): void {
    this.#open = false;
  }
}
