import { randomUUID } from "node:crypto";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { graphql } from "graphql";
import { createLimiter, directiveTypeDefs } from "graphql-throttle";
import { Redis } from "ioredis";
import { defer } from "./cleanup.js";
import { startRedis } from "./servers.js";

export const ann = { userId: "ann" };
export const bob = { userId: "bob" };

export const schemaOf = (sdl, resolvers = {}) =>
  makeExecutableSchema({ typeDefs: [directiveTypeDefs, sdl], resolvers });

/** A limiter with keys of its own, closed after the test. */
export function limiterWith(options = {}) {
  const limiter = createLimiter({ prefix: randomUUID().slice(0, 8), ...options });
  defer(() => limiter.close());
  return limiter;
}

/** A limited schema under plain graphql(). A root field with no resolver gives "ok". `ran` lists those that did. */
export function api(sdl, options = {}, resolvers = {}) {
  const limiter = limiterWith(options);
  const schema = limiter.apply(schemaOf(sdl, resolvers));
  const ran = [];
  const rootValue = new Proxy({}, { get: (_, name) => () => ran.push(name) && "ok" });
  const run = (source, contextValue = ann, variableValues = undefined) =>
    graphql({ schema, source, rootValue, contextValue: { ...contextValue }, variableValues });
  const code = async (...args) => codeOf(await run(...args));
  return {
    limiter,
    schema,
    ran,
    run,
    code,
    /** The codes of `times` calls, one after another. */
    async codes(times, ...args) {
      const codes = [];
      for (let i = 0; i < times; i++) codes.push(await code(...args));
      return codes;
    },
  };
}

export const codeOf = ({ errors }) => (errors ? (errors[0].extensions?.code ?? errors[0].message) : "ok");
export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
export const countOf = (values, wanted) => values.filter((value) => value === wanted).length;

export const OK = "ok";
export const LIMITED = "RATE_LIMITED";
export const UNAVAILABLE = "RATE_LIMIT_UNAVAILABLE";

/** One Redis for the whole file. The object is filled in before the first test. */
export function sharedRedis() {
  const redis = {};
  beforeAll(async () => Object.assign(redis, await startRedis()));
  afterAll(() => redis.stop());
  return redis;
}

/** Starts something with a `stop` method, for this test only. */
export async function forTest(starting) {
  const started = await starting;
  defer(() => started.stop());
  return started;
}

/** A client as users make it, with ioredis's defaults. */
export function clientOf(...args) {
  const client = new Redis(...args).on("error", () => {});
  defer(() => {
    client.options.disconnectTimeout = client.connector.disconnectTimeout = 0;
    client.disconnect();
  });
  return client;
}

/** Runs the suite on each store. It gets a function that gives the `store` option. */
export function onBothStores(suite) {
  describe("memory", () => suite(() => "memory"));
  describe("redis", () => {
    const redis = sharedRedis();
    suite(() => redis.url);
  });
}

/** A promise that the test resolves. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/** Captures what is logged in this test. */
export function captureLog() {
  const lines = [];
  for (const level of ["error", "warn"]) jest.spyOn(console, level).mockImplementation((line) => lines.push(line));
  return lines;
}
