// What an HTTP response says about limits, whichever server sends it.
import { serializeString } from "structured-headers";
import type { Report } from "../graphql/report.js";
import type { LimitCharge } from "../limiter/call.js";
import { memoize } from "../memoize.js";
import type { PluginOptions } from "./plugin-options.js";

export interface Headers {
  get(name: string): string | null | undefined;
  set(name: string, value: string): unknown;
}

/** A header's strings are printable ASCII, so the rest of a name is percent-encoded. */
const quoted = memoize(4096, (name) => serializeString(name.toWellFormed().replace(/[^ -~]+/g, encodeURIComponent)));

/** Writes the headers for the operations of one HTTP request, and says whether its status must be 429. */
export function finishResponse(
  reports: readonly Report[],
  headers: Headers,
  options: Required<PluginOptions>,
): boolean {
  let tightest: LimitCharge | undefined;
  let retryAfterMs = 0;
  for (const report of reports) {
    report.close();
    retryAfterMs = Math.max(retryAfterMs, report.retryAfterMs);
    for (const charge of report.charges) tightest = tighter(charge, tightest);
  }
  if (options.headers && (tightest !== undefined || retryAfterMs > 0) && !isPubliclyCacheable(headers)) {
    if (retryAfterMs > 0) headers.set("retry-after", String(Math.ceil(retryAfterMs / 1000)));
    if (tightest !== undefined) writeLimit(tightest, headers);
  }
  return options.status === 429 && reports.every((report) => report.whollyRefused);
}

/** As in draft-ietf-httpapi-ratelimit-headers-10. */
function writeLimit({ limit, permits, remaining, retryAfterMs, resetUs }: LimitCharge, headers: Headers): void {
  const name = quoted(limit.summary.name);
  headers.set("ratelimit-policy", `${name};q=${permits};w=${Math.ceil(limit.terms.expire)}`);
  headers.set("ratelimit", `${name};r=${remaining};t=${Math.ceil((retryAfterMs || resetUs / 1000) / 1000)}`);
}

/** The longer wait, then the fewer permits left, then the later reset. */
function tighter(a: LimitCharge, b: LimitCharge | undefined): LimitCharge {
  return b === undefined || (a.waitUs - b.waitUs || b.remaining - a.remaining || a.resetUs - b.resetUs) > 0 ? a : b;
}

/** A shared cache would show one caller's numbers to everybody. */
export function isPubliclyCacheable(headers: Headers): boolean {
  const policy = headers.get("cache-control");
  return policy != null && /public|s-maxage|max-age/i.test(policy) && !/private|no-store/i.test(policy);
}

/** The result with `extensions.rateLimit`: each budget that the operation touched, at its lowest. */
export function withStandings<Result extends { extensions?: unknown }>(result: Result, report: Report): Result {
  const lowest = new Map<string, LimitCharge>();
  for (const charge of report.charges) lowest.set(charge.budget.id, tighter(charge, lowest.get(charge.budget.id)));
  if (lowest.size === 0) return result;
  const rateLimit = Array.from(lowest.values(), (charge) => charge.standing);
  return { ...result, extensions: { ...(result.extensions as object), rateLimit } };
}
