import { defaultFieldResolver, type GraphQLResolveInfo, type GraphQLSchema } from "graphql";
import { guardSchema } from "./graphql/apply.js";
import { Catalog, type LimitName } from "./graphql/catalog.js";
import { type Caller, type Consumption, consume, peek, reset } from "./graphql/direct.js";
import { callOf, type Machinery, type Resolver } from "./graphql/guard.js";
import { Hooks } from "./graphql/hooks.js";
import { readLimits } from "./graphql/read-limits.js";
import type { Standing } from "./limiter/call.js";
import { type DecisionListener, Decisions } from "./limiter/decisions.js";
import { Gate, giveBack } from "./limiter/gate.js";
import { type LimiterOptions, readOptions } from "./options.js";
import { SetupError } from "./setup-error.js";
import { MemoryStore } from "./store/memory/memory-store.js";
import { RedisStore } from "./store/redis/redis-store.js";
import type { RedisTarget } from "./store/redis/router.js";

export interface Limiter<Context = unknown> {
  /** Returns the schema with its limits enforced. Throws a SetupError that lists every mistake in them. */
  apply(schema: GraphQLSchema): GraphQLSchema;
  /** Says where a caller stands, and spends nothing. */
  peek(limit: LimitName, caller: Caller<Context>): Promise<Standing[]>;
  /** Clears a caller's count, for all processes. */
  reset(limit: LimitName, caller: Caller<Context>): Promise<void>;
  /** Spends permits from outside a resolver. */
  consume(limit: LimitName, caller: Caller<Context>, cost?: number): Promise<Consumption>;
  /** Inside a limited resolver, gives back what the call was charged. The promise never rejects. */
  refund(info: GraphQLResolveInfo): Promise<void>;
  /** Releases what the limiter opened. The user's Redis client stays open. */
  close(): Promise<void>;
}

/** How the other entry points reach into a limiter. Shared by the ESM and CJS builds. */
const DECISIONS = Symbol.for("graphql-throttle.decisions");

export function createLimiter<Context = unknown>(options: LimiterOptions<Context> = {}): Limiter<Context> {
  const settings = readOptions(options as LimiterOptions<never>);
  const { store, prefix, timeoutMs, onOutage, fieldResolver = defaultFieldResolver } = settings;
  const decisions = new Decisions(settings.onDecision as DecisionListener | undefined);
  const memory = new MemoryStore(settings.maxKeys);
  const gate =
    store === "memory"
      ? new Gate(memory, undefined, onOutage, decisions)
      : new Gate(new RedisStore(store as RedisTarget, prefix, timeoutMs), memory, onOutage, decisions);
  const machinery: Machinery = { gate, decisions, hooks: new Hooks(settings, decisions) };
  const catalog = new Catalog();

  const limiter: Limiter<Context> = {
    apply(schema) {
      const limits = readLimits(schema);
      catalog.add(limits);
      return guardSchema(schema, limits, fieldResolver as Resolver, machinery);
    },
    peek: async (limit, caller = {}) => peek(catalog.find(limit), caller, machinery),
    reset: async (limit, caller = {}) => reset(catalog.find(limit), caller, machinery),
    consume: async (limit, caller = {}, cost = undefined) => consume(catalog.find(limit), caller, cost, machinery),
    refund(info) {
      const call = callOf(info);
      if (call === undefined)
        throw new TypeError("refund needs the info argument of a resolver whose field has a limit.");
      return Promise.resolve(giveBack(call, (charge) => !charge.budget.leased));
    },
    close: () => gate.close(),
  };
  return Object.assign(limiter, { [DECISIONS]: decisions });
}

/** Throws a SetupError, in the name of the function `where`, for anything that is not a limiter. */
export function decisionsOf(limiter: unknown, where: string): Decisions {
  const decisions = (limiter as { [DECISIONS]?: Decisions } | undefined)?.[DECISIONS];
  if (decisions !== undefined) return decisions;
  throw new SetupError([{ where, message: "the first argument is not a limiter. Pass what createLimiter returned." }]);
}
