import { type DirectiveDefinitionNode, Kind, parse, valueFromASTUntyped } from "graphql";
import type { ConcurrencyLimitArgs, CooldownArgs, RateLimitArgs, RateLimitOutage } from "../generated/directives.js";
import { directiveTypeDefs } from "../generated/sdl.js";
import type { Terms } from "../limiter/limit.js";
import { flag, oneOf, readSettings, type Setting, type Settings, wholeNumber } from "../settings.js";
import { MAX_PERMITS } from "../store/store.js";

export type DirectiveName = Terms["directive"];

const MAX_SECONDS = 366 * 24 * 3600;

export const outagePolicy = oneOf<RateLimitOutage>("DENY", "LOCAL", "ALLOW");
export const permitCount = wholeNumber(0, MAX_PERMITS);

const seconds = (least: number): Setting<number> => ({
  read: (value) => (typeof value === "number" && value >= least && value <= MAX_SECONDS ? value : undefined),
  wanted: `a number of seconds from ${least} to ${MAX_SECONDS} (366 days)`,
});

const paths: Setting<readonly string[]> = {
  read(value) {
    // GraphQL takes a lone value for a list of one.
    const list: unknown[] = [value].flat();
    const sound = list.length > 0 && list.every((path) => typeof path === "string");
    return sound ? list.map((path) => path.trim()) : undefined;
  },
  wanted: 'a list of one or more argument paths, such as ["input.phone"]',
};

const common = {
  key: {
    read: (value) => (typeof value === "string" && /^.{1,200}$/su.test(value.trim()) ? value.trim() : undefined),
    wanted: "a name of 1 to 200 characters, or leave it out",
  } satisfies Setting<string>,
  msg: {
    read: (value) => (typeof value === "string" && value.trim() !== "" ? value : undefined),
    wanted: "a text that is not blank, or leave it out",
  } satisfies Setting<string>,
  by: oneOf("USER", "IP", "GLOBAL"),
  args: paths,
  shadow: flag,
  onOutage: outagePolicy,
};

// Typed by the SDL: an argument that is declared there and not read here fails to compile.
const rateLimit: Settings<RateLimitArgs> = {
  ...common,
  permits: permitCount,
  expire: seconds(0.001),
  algorithm: oneOf("SLIDING_WINDOW", "TOKEN_BUCKET", "FIXED_WINDOW"),
  burst: wholeNumber(1, MAX_PERMITS),
  cost: wholeNumber(1, MAX_PERMITS),
  costArgs: paths,
  refundOnError: flag,
};
const cooldown: Settings<CooldownArgs> = { ...common, seconds: seconds(0.001), refundOnError: flag };
const concurrencyLimit: Settings<ConcurrencyLimitArgs> = { ...common, max: permitCount, lease: seconds(0.1) };
const settings = { rateLimit, cooldown, concurrencyLimit };

type AnyArgs = RateLimitArgs & CooldownArgs & ConcurrencyLimitArgs;

/** Each argument of a directive's definition, with its default value if it has one. */
export function defaultsOf({ arguments: args = [] }: DirectiveDefinitionNode): Record<string, unknown> {
  return Object.fromEntries(
    args.map((arg) => [arg.name.value, arg.defaultValue && valueFromASTUntyped(arg.defaultValue)]),
  );
}

export const defaults = Object.fromEntries(
  parse(directiveTypeDefs)
    .definitions.filter((node) => node.kind === Kind.DIRECTIVE_DEFINITION)
    .map((node) => [node.name.value, defaultsOf(node)]),
) as Record<DirectiveName, Record<string, unknown>>;

/** Checks a directive's arguments, wherever they were written. Undefined after any complaint. */
export function readTerms(
  directive: DirectiveName,
  given: object,
  complain: (message: string) => void,
): Terms | undefined {
  let sound = true;
  const fault = (message: string) => {
    sound = false;
    complain(message);
  };
  const args = readSettings(settings[directive] as Settings<AnyArgs>, defaults[directive] as AnyArgs, given, fault);
  if (args.burst !== undefined && args.algorithm !== "TOKEN_BUCKET") {
    fault(`burst is ${args.burst}, but only a token bucket has one. Add algorithm: TOKEN_BUCKET, or leave it out.`);
  }
  if (!sound) return;
  return {
    directive,
    key: args.key,
    permits: args.permits ?? args.max ?? 1,
    expire: (args.expire ?? args.seconds ?? args.lease) as number,
    algorithm: args.algorithm ?? "SLIDING_WINDOW",
    burst: args.burst,
    cost: args.cost ?? 1,
    costArgs: args.costArgs ?? [],
    by: args.by as Terms["by"],
    args: args.args ?? [],
    msg: args.msg,
    refundOnError: args.refundOnError ?? false,
    shadow: args.shadow as boolean,
    onOutage: args.onOutage,
  };
}
