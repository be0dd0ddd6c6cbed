export { createLimiter, type Limiter } from "./create-limiter.js";
export type {
  ConcurrencyLimitArgs,
  CooldownArgs,
  RateLimitAlgorithm,
  RateLimitArgs,
  RateLimitOutage,
  RateLimitScope,
} from "./generated/directives.js";
export { directiveTypeDefs } from "./generated/sdl.js";
export type { InlineLimit, LimitName } from "./graphql/catalog.js";
export type { Caller, Consumption } from "./graphql/direct.js";
export type { Standing } from "./limiter/call.js";
export type { Decision } from "./limiter/decisions.js";
export type { LimitSummary } from "./limiter/limit.js";
export type { Refusal, RefusalCode } from "./limiter/refusal.js";
export type { LimiterOptions, RedisClient } from "./options.js";
export type { Problem, SetupError } from "./setup-error.js";
