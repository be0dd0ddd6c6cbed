// peek, reset and consume: the limits of a schema, reached from outside a resolver.
import { Call, chargeFor, type LimitCharge, type Standing } from "../limiter/call.js";
import type { Arguments, Limit } from "../limiter/limit.js";
import { addressOwner, type UserId, userOwner } from "../limiter/owner.js";
import { Uncountable } from "../limiter/refusal.js";
import { show } from "../setup-error.js";
import { Action } from "../store/store.js";
import { readerOf } from "./argument-paths.js";
import type { Found } from "./catalog.js";
import type { Machinery } from "./guard.js";
import { sound } from "./hooks.js";

export interface Caller<Context = unknown> {
  user?: UserId | null | undefined;
  ip?: string | null | undefined;
  /** The values that the limit's `args` name, shaped like the field's arguments. */
  args?: Arguments | undefined;
  /** If given, the `override` hook is asked with it. */
  context?: Context;
}

const CALLER_FIELDS = ["user", "ip", "args", "context"];

export interface Consumption {
  allowed: boolean;
  /** What is left in the tightest budget: Infinity for an exempt caller, 0 when the store cannot say. */
  remaining: number;
  /** 0 when allowed, and null where no wait can be stated. */
  retryAfterMs: number | null;
}

export async function peek(found: Found, caller: Caller, machinery: Machinery): Promise<Standing[]> {
  const charges = await chargesOf(reachable(found, caller), caller, 1, machinery);
  await machinery.gate.administer(Action.PEEK, charges);
  return charges.map((charge) => charge.standing);
}

export async function reset(found: Found, caller: Caller, machinery: Machinery): Promise<void> {
  const { user, ip, args } = caller;
  // Unblocking one caller must not refill a budget that everybody shares, such as a daily cap.
  const personal =
    "field" in found && [user, ip, args].some((given) => given != null) && found.field.filter(isPersonal);
  const limits = reachable(personal && personal.length > 0 ? { field: personal } : found, caller);
  await machinery.gate.administer(Action.RESET, await chargesOf(limits, { user, ip, args }, 1, machinery));
}

export async function consume(
  found: Found,
  caller: Caller,
  cost: number | undefined,
  machinery: Machinery,
): Promise<Consumption> {
  if (cost !== undefined && !(typeof cost === "number" && cost > 0)) {
    throw new Uncountable("BAD_USER_INPUT", `The cost is ${show(cost)}. Use a number above 0.`);
  }
  const reached = reachable(found, caller);
  if ("field" in found && reached.length < found.field.length) {
    for (const limit of found.field) if (!limit.budget.leased) assertReaches(limit, caller);
  }
  const limits = reached.filter(({ budget }) => !budget.leased);
  if (limits.length === 0) throw new TypeError("consume cannot hold a concurrency slot. Name a rate limit.");

  // The fields that share a key each have their own cost, so the key has none.
  const price = cost ?? ("key" in found ? 1 : undefined);
  const call = new Call(await chargesOf(limits, caller, price, machinery), undefined, caller.context);
  await machinery.gate.ask(call);
  const refusal = machinery.gate.decide(call);
  const remaining = Math.min(...call.charges.map((charge) => (charge.shadow ? Infinity : charge.remaining)));
  return { allowed: refusal === undefined, remaining, retryAfterMs: refusal === undefined ? 0 : refusal.retryAfterMs };
}

const isPersonal = ({ terms }: Limit) => terms.by !== "GLOBAL" || terms.args.length > 0;

function ownerOf({ terms: { by } }: Limit, caller: Caller): string | undefined {
  if (by === "GLOBAL") return "";
  return (by === "USER" ? userOwner(caller.user) : undefined) ?? addressOwner(caller.ip);
}

/** What the caller lacks to name a count in this limit. An absent value is never taken for null: that is a count too. */
function lacking(limit: Limit, caller: Caller): string | undefined {
  if (ownerOf(limit, caller) === undefined) return limit.terms.by === "USER" ? "user or ip" : "ip";
  const path = limit.terms.args.find((candidate) => readerOf(candidate)(caller.args ?? {}) === undefined);
  return path && `args.${path}`;
}

function assertReaches(limit: Limit, caller: Caller): void {
  const lack = lacking(limit, caller);
  if (lack === undefined) return;
  throw new Uncountable("RATE_LIMIT_UNIDENTIFIED", `The limit ${show(limit.summary.name)} needs the caller's ${lack}.`);
}

/** The limits in which the caller names a count. Throws if there is none. */
function reachable(found: Found, caller: Caller): readonly Limit[] {
  for (const name of Object.keys(caller)) {
    if (!CALLER_FIELDS.includes(name)) throw new TypeError(`A caller has no ${show(name)}. Use { user, ip, args }.`);
  }
  const all = "key" in found ? found.key : found.field;
  const limits = all.filter((limit) => lacking(limit, caller) === undefined);
  if (limits.length === 0) assertReaches(all[0] as Limit, caller);
  // A key's limits are one budget, so one of them serves.
  return "key" in found ? [limits.find(({ terms }) => !terms.shadow) ?? (limits[0] as Limit)] : limits;
}

async function chargesOf(
  limits: readonly Limit[],
  caller: Caller,
  cost: number | undefined,
  { hooks }: Machinery,
): Promise<LimitCharge[]> {
  const charges: LimitCharge[] = [];
  for (const limit of limits) {
    const plan =
      caller.context === undefined ? limit.terms.permits : sound(await hooks.plan(limit, caller.context, {}));
    if (plan === "skip") continue;
    charges.push(chargeFor(limit, ownerOf(limit, caller) as string, caller.args ?? {}, plan, cost));
  }
  return charges;
}
