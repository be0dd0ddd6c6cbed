import { isPromise } from "@graphql-tools/utils";
import type { Decisions } from "../limiter/decisions.js";
import type { Limit, LimitSummary } from "../limiter/limit.js";
import { addressOwner, type UserId, userOwner } from "../limiter/owner.js";
import { type Refusal, Uncountable } from "../limiter/refusal.js";
import { permitCount } from "./terms.js";

type MaybePromise<T> = T | PromiseLike<T>;

/** The options through which the limiter asks about a request. */
export interface ContextHooks<Context> {
  /** The user id, or nothing for the anonymous. Default: `context.user?.id ?? context.userId`. */
  identify?: (context: Context) => MaybePromise<UserId | null | undefined>;
  /** The caller's address. Default: `context.ip ?? context.req?.ip ?? context.req?.socket?.remoteAddress`. */
  ip?: (context: Context) => string | null | undefined;
  /** Gives this caller another size for the limit, or exempts them from it. */
  override?: (limit: LimitSummary, context: Context) => MaybePromise<{ permits: number } | "skip" | undefined>;
  /** Replaces the text of a refusal. Undefined keeps it. */
  message?: (refusal: Refusal, context: Context) => MaybePromise<string | undefined>;
}

interface UsualContext {
  user?: { id?: UserId };
  userId?: UserId;
  ip?: string;
  req?: { ip?: string; socket?: { remoteAddress?: string } };
}

const usualUser = (context?: UsualContext) => context?.user?.id ?? context?.userId;
const usualIp = (context?: UsualContext) => context?.ip ?? context?.req?.ip ?? context?.req?.socket?.remoteAddress;

/** A hook's checked answer. A failure is a value, because a limit in shadow carries on past it. */
export type Answer<T> = T | Uncountable;

/** The answer, unless it is a failure: that is thrown. */
export function sound<T>(answer: Answer<T>): T {
  if (answer instanceof Uncountable) throw answer;
  return answer;
}

/** The size of a limit for this caller. */
export type Plan = number | "skip";

/** An async hook's answer, or the promise of it, in a list with the operation's others. */
class Remembered {
  answer: unknown;

  constructor(
    readonly question: unknown,
    readonly earlier: Remembered | undefined,
  ) {}
}

/** Calls the user's hooks and checks what they say. */
export class Hooks {
  readonly hasOverride: boolean;
  readonly #hooks: ContextHooks<never>;
  readonly #identify: (context: never) => unknown;
  readonly #ip: (context: never) => unknown;
  readonly #decisions: Decisions;
  /** Where an operation keeps what async hooks have said. */
  readonly #memory = Symbol("graphql-throttle.answers");
  #someHookIsAsync = false;

  constructor(hooks: ContextHooks<never>, decisions: Decisions) {
    this.#hooks = hooks;
    this.#identify = hooks.identify ?? usualUser;
    this.#ip = hooks.ip ?? usualIp;
    this.hasOverride = hooks.override !== undefined;
    this.#decisions = decisions;
  }

  /** The owner that stands for the user. `operation` is any object that lives for exactly one. */
  user(context: unknown, operation: object): Answer<string | undefined> | Promise<Answer<string | undefined>> {
    return this.#ask("identify", this.#identify, userOwner, context, operation, "identify");
  }

  plan(limit: Limit, context: unknown, operation: object): Answer<Plan> | Promise<Answer<Plan>> {
    const hook = (given: never) => this.#hooks.override?.(limit.summary, given);
    return this.#ask("override", hook, (answer) => planOf(answer, limit), context, operation, limit.budget);
  }

  address(context: unknown): Answer<string | undefined> {
    try {
      return addressOwner(this.#ip(context as never));
    } catch (error) {
      return this.#failure("ip", error);
    }
  }

  /** The call is refused whatever this hook does, so when it fails the text stays as it was. */
  message(refusal: Refusal, context: unknown): string | Promise<string> {
    const { message } = this.#hooks;
    if (message === undefined) return refusal.message;
    const keep = (error: unknown) => {
      this.#decisions.hookFailed("message", error);
      return refusal.message;
    };
    const read = (text: unknown) => {
      if (text == null) return refusal.message;
      return typeof text === "string"
        ? text
        : keep(new TypeError(`It gave a value of type ${typeof text}, not a string`));
    };
    try {
      const text = message(refusal, context as never);
      return isPromise(text) ? Promise.resolve(text).then(read, keep) : read(text);
    } catch (error) {
      return keep(error);
    }
  }

  /** A synchronous hook is asked every time, as a mutation may have changed the context. An async one is asked once. */
  #ask<T>(
    name: string,
    hook: (context: never) => unknown,
    read: (answer: unknown) => T,
    context: unknown,
    operation: object,
    question: unknown,
  ): Answer<T> | Promise<Answer<T>> {
    let known = this.#someHookIsAsync ? (operation as Record<symbol, Remembered | undefined>)[this.#memory] : undefined;
    while (known !== undefined && known.question !== question) known = known.earlier;
    if (known !== undefined) return known.answer as Answer<T>;
    try {
      const answer = hook(context as never);
      if (!isPromise(answer)) return read(answer);
      const remembered = this.#remember(operation, question);
      const settle = (checked: Answer<T>) => {
        remembered.answer = checked;
        return checked;
      };
      const checking = Promise.resolve(answer).then(
        (given) => settle(this.#check(name, read, given)),
        (error) => settle(this.#failure(name, error)),
      );
      remembered.answer = checking;
      return checking;
    } catch (error) {
      return this.#failure(name, error);
    }
  }

  #remember(operation: object, question: unknown): Remembered {
    const holder = operation as Record<symbol, Remembered | undefined>;
    this.#someHookIsAsync = true;
    holder[this.#memory] = new Remembered(question, holder[this.#memory]);
    return holder[this.#memory] as Remembered;
  }

  #check<T>(name: string, read: (answer: unknown) => T, answer: unknown): Answer<T> {
    try {
      return read(answer);
    } catch (error) {
      return this.#failure(name, error);
    }
  }

  #failure(name: string, cause: unknown): Uncountable {
    if (cause instanceof Uncountable) return cause;
    this.#decisions.hookFailed(name, cause);
    return new Uncountable("RATE_LIMIT_HOOK_FAILED", `The rate limiter's ${name} threw an error.`, { cause });
  }
}

function planOf(answer: unknown, limit: Limit): Plan {
  if (answer == null) return limit.terms.permits;
  if (answer === "skip") return answer;
  const permits = permitCount.read((answer as { permits?: unknown }).permits);
  if (permits !== undefined && Object.keys(answer).length === 1) return permits;
  const message = `The rate limiter's override must give undefined, "skip" or { permits } with ${permitCount.wanted}.`;
  throw new Uncountable("RATE_LIMIT_HOOK_FAILED", message);
}
