import { makeExecutableSchema } from "@graphql-tools/schema";
import { buildSchema, GraphQLInt, GraphQLObjectType, GraphQLSchema, graphqlSync } from "graphql";
import { createLimiter, directiveTypeDefs } from "graphql-throttle";
import { ann } from "./support/api.js";
import { defer } from "./support/cleanup.js";

const apply = (sdl) => createLimiter().apply(buildSchema(directiveTypeDefs + sdl, { assumeValid: true }));

function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
}

test.each([
  ["@rateLimit(permits: -1)", "permits is -1. Use a whole number from 0"],
  ["@rateLimit(permits: 1.5)", "permits is 1.5"],
  ['@rateLimit(permits: "ten")', "permits is 'ten'"],
  ["@rateLimit(permits: 2147483648)", "permits is 2147483648"],
  ["@rateLimit(expire: 0)", "expire is 0. Use a number of seconds from 0.001"],
  ["@rateLimit(expire: 31622401)", "(366 days)"],
  ['@rateLimit(key: "")', "key is ''"],
  ['@rateLimit(msg: " ")', "msg is ' '"],
  ["@rateLimit(cost: 0)", "cost is 0"],
  ["@rateLimit(burst: 5)", "Add algorithm: TOKEN_BUCKET"],
  ["@rateLimit(algorithm: LEAKY)", "Use one of SLIDING_WINDOW, TOKEN_BUCKET, FIXED_WINDOW"],
  ["@rateLimit(limit: 5)", "'limit' is unknown"],
  ["@rateLimit(args: [])", "args is []"],
  ['@rateLimit(args: ["input.phon"])', "names 'phon', which is not there. Use one of: phone"],
  ['@rateLimit(args: ["list.phone"])', "goes into a list"],
  ['@rateLimit(costArgs: ["frist"])', "Use one of: input, list"],
  ['@rateLimit(costArgs: ["input.phone"])', "is of type String. Use an Int, a Float or a list"],
  ["@cooldown(seconds: -5)", "seconds is -5"],
  ["@concurrencyLimit(lease: 0.01)", "lease is 0.01"],
  ['@rateLimit(key: "k") @rateLimit(key: "k", cost: 2)', "twice"],
  [Array.from({ length: 33 }, (_, i) => `@cooldown(seconds: ${i + 1})`).join(" "), "Use at most 32"],
])("%s stops start-up", (directive, message) => {
  const error = thrownBy(() =>
    apply(`input In { phone: String } type Query { a(input: In, list: [In]): Int ${directive} }`),
  );
  expect(error.code).toBe("RATE_LIMIT_SETUP");
  expect(error.problems).toMatchObject([
    { where: expect.stringContaining("Query.a @"), message: expect.stringContaining(message) },
  ]);
});

test.each([
  ["@rateLimit(key: $, permits: 3)", "permits 3 here and 2 on Query.a"],
  ["@rateLimit(key: $, expire: 1)", "expire 1 here and 60"],
  ["@rateLimit(key: $, by: IP)", "by IP here and USER"],
  ["@rateLimit(key: $, algorithm: FIXED_WINDOW)", "algorithm FIXED_WINDOW"],
  ['@rateLimit(key: $, args: ["x"])', "number of args 1"],
  ["@concurrencyLimit(key: $, max: 2, lease: 60)", "kind concurrency"],
])("limits with one key must agree: %s", (directive, message) => {
  const sdl = `type Query { a: Int @rateLimit(key: "k") b(x: Int): Int ${directive.replace("$", '"K"')} }`;
  expect(() => apply(sdl)).toThrow(message);
});

test("all mistakes are reported at once", () => {
  const { message } = thrownBy(() =>
    apply('type Query @cooldown(args: ["x"]) { a(x: Int): Int @rateLimit(permits: -1, expire: 0)  b: Int }'),
  );
  expect(message.split("\n")).toEqual([
    "graphql-throttle found 3 mistakes:",
    expect.stringContaining("Query.a @rateLimit: permits is -1"),
    expect.stringContaining("Query.a @rateLimit: expire is 0"),
    expect.stringContaining("Query @cooldown: on Query.b, args has 'x'"),
  ]);
});

test.each([
  "directive @rateLimit(max: Int, window: String, message: String, identityArgs: [String]) on FIELD_DEFINITION",
  "directive @rateLimit(limit: Int! = 60, duration: Int! = 60) on OBJECT | FIELD_DEFINITION",
])("another package's definition points to the guide: %s", (theirs) => {
  for (const typeDefs of [[theirs], [directiveTypeDefs, theirs]]) {
    const schema = makeExecutableSchema({ typeDefs: [...typeDefs, "type Query { a: Int @rateLimit }"] });
    expect(() => createLimiter().apply(schema)).toThrow("docs/migrating.md");
  }
});

test("a copy of the definition with another default is refused", () => {
  const schema = buildSchema(`${directiveTypeDefs.replace("Int! = 2", "Int! = 9")} type Query { a: Int @rateLimit }`);
  expect(() => createLimiter().apply(schema)).toThrow("differs in permits");
});

describe("extensions.directives", () => {
  const withField = (config) => {
    const query = new GraphQLObjectType({
      name: "Query",
      fields: { a: { type: GraphQLInt, resolve: () => 1, ...config } },
    });
    return createLimiter().apply(new GraphQLSchema({ query }));
  };

  test.each([
    [{ rateLimit: {} }],
    [{ rateLimit: { permits: 2, by: " user" } }],
    [{ rateLimit: [{ permits: 9, expire: 1 }, { permits: 2 }] }],
    [[{ name: "rateLimit", args: { permits: 2 } }]],
    [[{ name: "ratelimit" }]],
  ])("%j gets the defaults", (directives) => {
    const schema = withField({ extensions: { directives } });
    expect(graphqlSync({ schema, source: "{ a b: a c: a }", contextValue: ann }).data).toEqual({ a: 1, b: 1, c: null });
  });

  test("gets the checks", () => {
    const extensions = { directives: { cooldown: { seconds: Number.NaN } } };
    expect(() => withField({ extensions })).toThrow("Query.a @cooldown: seconds is NaN");
    expect(() => withField({ extensions: { directives: { cooldown: 5 } } })).toThrow("Use an object");
    const args = { x: { type: GraphQLInt, extensions: { directives: { cooldown: {} } } } };
    expect(() => withField({ args })).toThrow("Query.a(x:) @cooldown: a limit does nothing here");
  });
});

describe("options", () => {
  test("all mistakes are reported at once", () => {
    const { problems } = thrownBy(() =>
      createLimiter({ timeout: 1, timeoutMs: 0, identify: "id", onOutage: "OPEN", prefix: "{a}", maxKeys: 0.5 }),
    );
    expect(problems.map(({ message }) => message.split(".")[0])).toEqual([
      "'timeout' is unknown",
      "timeoutMs is 0",
      "identify is 'id'",
      "onOutage is 'OPEN'",
      "prefix is '{a}'",
      "maxKeys is 0",
    ]);
  });

  test.each(["", "localhost:6379", "http://u:hunter2@host", { password: "hunter2" }])(
    "the store %j is refused, without its password",
    (store) => {
      const { message } = thrownBy(() => createLimiter({ store }));
      expect(message).toContain("Use an ioredis Redis or Cluster");
      expect(message).not.toContain("hunter2");
    },
  );

  test("production needs a store to be named", () => {
    const { NODE_ENV } = process.env;
    defer(() => Object.assign(process.env, { NODE_ENV }));
    process.env.NODE_ENV = "production";
    expect(() => createLimiter({ store: undefined })).toThrow("store is not set");
    expect(() => createLimiter({ store: " Memory\n", onOutage: "allow" })).not.toThrow();
  });
});
