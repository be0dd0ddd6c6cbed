// An owner is the text that stands for a caller in a store. Addresses and hashed ids start with "~", which a plain
// id never does, so no two callers share one.
import ipaddr from "ipaddr.js";
import { digest } from "../digest.js";
import { memoize } from "../memoize.js";
import { Uncountable } from "./refusal.js";

export type UserId = string | number | bigint;

const LONGEST_PLAIN_ID = 64;
const LONGEST_ADDRESS = 100;

/** Undefined for the anonymous. */
export function userOwner(id: unknown): string | undefined {
  if (typeof id === "string") {
    if (id.length > LONGEST_PLAIN_ID || id.charCodeAt(0) === 0x7e) return `~~${digest(JSON.stringify(id), 21)}`;
    return id || undefined;
  }
  if (id == null) return undefined;
  if (typeof id === "bigint" || Number.isFinite(id)) return userOwner(String(id));
  const kind = typeof id === "number" ? id : `of type ${typeof id}`;
  throw new Uncountable(
    "RATE_LIMIT_HOOK_FAILED",
    `The user id is ${kind}. The rate limiter's identify must give a string, a number or a bigint.`,
  );
}

const networkOf = memoize(16_384, (text) => {
  const address = ipaddr.process(text.trim());
  if (address instanceof ipaddr.IPv4) return `~${address}`;
  // A subscriber commonly gets a whole /56, and can use any address in it.
  const [a, b, c, d = 0] = address.parts;
  return `~${[a, b, c, d & 0xff00].map((part) => part?.toString(16)).join(":")}`;
});

/** Undefined when there is no address. */
export function addressOwner(ip: unknown): string | undefined {
  if (ip == null || ip === "") return undefined;
  let cause: unknown;
  try {
    if (typeof ip === "string" && ip.length <= LONGEST_ADDRESS) return networkOf(ip);
  } catch (error) {
    cause = error;
  }
  const message = "The caller's address is not an IP address. The rate limiter's ip must give one, without a port.";
  throw new Uncountable("RATE_LIMIT_UNIDENTIFIED", message, { cause });
}
