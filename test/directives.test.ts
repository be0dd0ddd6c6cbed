import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { addResolversToSchema } from "@graphql-tools/schema";
import { GraphQLError, graphql, graphqlSync, parse, subscribe } from "graphql";
import {
  ann,
  api,
  bob,
  codeOf,
  countOf,
  LIMITED,
  limiterWith,
  OK,
  onBothStores,
  schemaOf,
  times,
} from "./support/api.js";

onBothStores((store) => {
  const limited = (sdl, resolvers = {}, options = {}) => api(sdl, { store: store(), ...options }, resolvers);

  test("by default a user has 2 calls a minute, and other fields still resolve", async () => {
    const { run, codes, code } = limited("type Query { a: String @rateLimit, free: String }");
    expect(await codes(2, "{ a }")).toEqual([OK, OK]);
    const result = await run("{\n  a free }");
    expect(result.errors[0]).toBeInstanceOf(GraphQLError);
    expect(String(result.errors[0])).toContain("GraphQL request:2:3");
    expect(JSON.parse(JSON.stringify(result))).toEqual({
      data: { a: null, free: "ok" },
      errors: [
        {
          message: "Too many requests. Try again in 60 seconds.",
          locations: [{ line: 2, column: 3 }],
          path: ["a"],
          extensions: { code: LIMITED, limit: "Query.a", retryAfterMs: expect.any(Number) },
        },
      ],
    });
    expect(await code("{ a }", bob)).toBe(OK);
  });

  test("msg is shown as written, with the wait in whole seconds", async () => {
    const { run } = limited('type Query { a: String @cooldown(msg: " 请 {retryAfter} 秒后再试 $& {retryAfter} {x}") }');
    expect((await run("{ a b: a }")).errors[0].message).toBe(" 请 5 秒后再试 $& 5 {x}");
  });

  test.each(["SLIDING_WINDOW", "TOKEN_BUCKET", "FIXED_WINDOW"])(
    "%s: of 50 aliases, the first 3 run",
    async (algorithm) => {
      const { run, ran } = limited(`type Query { a: String @rateLimit(permits: 3, algorithm: ${algorithm}) }`);
      const { data } = await run(`{ ${Array.from({ length: 50 }, (_, i) => `a${i}: a`).join(" ")} }`);
      expect(Object.values(data)).toEqual([...Array(3).fill(OK), ...Array(47).fill(null)]);
      expect(ran).toHaveLength(3);
    },
  );

  test.each(["SLIDING_WINDOW", "TOKEN_BUCKET", "FIXED_WINDOW"])(
    "%s: a retry after the stated wait runs",
    async (algorithm) => {
      const { run } = limited(`type Query { a: String @rateLimit(permits: 1, expire: 0.04, algorithm: ${algorithm}) }`);
      for (let round = 0; round < 5; round++) {
        const { data, errors } = await run("{ a b: a }");
        expect(data.a).toBe(OK);
        // A timer can fire a millisecond early.
        await sleep((errors?.[0].extensions.retryAfterMs ?? 40) + 1);
      }
    },
  );

  test("stacked limits are charged together, and a refusal states the longest wait", async () => {
    const { limiter, run, codes } = limited(`type Query {
      a: String @rateLimit(permits: 1, expire: 10) @rateLimit(key: "day", permits: 2, expire: 86400)
      b: String @rateLimit(key: "day", permits: 2, expire: 86400) }`);
    expect(await codes(4, "{ a }")).toEqual([OK, LIMITED, LIMITED, LIMITED]);
    expect(await limiter.peek("day", { user: "ann" })).toMatchObject([{ remaining: 1 }]);
    expect(await codes(2, "{ b }")).toEqual([OK, LIMITED]);
    const { extensions } = (await run("{ a }")).errors[0];
    expect(extensions.limit).toBe("day");
    expect(extensions.retryAfterMs).toBeGreaterThan(86_000_000);
  });

  test("a key is one budget, in any letter case", async () => {
    const { run } = limited(
      'type Query { a: String @cooldown(key: "Write"), b: String @cooldown(key: " write "), c: String @cooldown }',
    );
    expect((await run("{ a b c }")).data).toEqual({ a: OK, b: null, c: OK });
  });

  test("limits that differ only in size each have a budget", async () => {
    const { limiter, codes } = limited("type Query { a: String @rateLimit(permits: 9) @rateLimit(permits: 3) }");
    expect(await codes(4, "{ a }")).toEqual([OK, OK, OK, LIMITED]);
    expect(await limiter.peek("Query.a", { user: "ann" })).toMatchObject([{ remaining: 6 }, { remaining: 0 }]);
  });

  test("a deploy that reorders or resizes keeps the counts, and any other change starts afresh", async () => {
    const limiter = limiterWith({ store: store() });
    const deploy = async (directives) => {
      const schema = limiter.apply(schemaOf(`type Query { a: String ${directives} }`));
      const code = codeOf(await graphql({ schema, source: "{ a }", contextValue: ann }));
      return [code, ...(await limiter.peek("Query.a", { user: "ann" })).map(({ remaining }) => remaining)];
    };
    expect(await deploy("@rateLimit(permits: 5) @rateLimit(permits: 50, expire: 900)")).toEqual([OK, 4, 49]);
    expect(await deploy("@rateLimit(permits: 50, expire: 900) @rateLimit(permits: 7)")).toEqual([OK, 48, 5]);
    expect(await deploy("@rateLimit(permits: 2, shadow: true) @rateLimit(permits: 7)")).toEqual([OK, 1, 4]);
    expect(await deploy("@rateLimit(permits: 7, algorithm: TOKEN_BUCKET)")).toEqual([OK, 6]);
    expect(await deploy("@rateLimit(permits: 7, expire: 61)")).toEqual([OK, 6]);
  });

  test("on a type, a limit without a key is each field's default", async () => {
    const { run } = limited(`type Query @rateLimit(permits: 1) { a: String, own: String @rateLimit(permits: 2) }
      extend type Query { b: String }`);
    const { data } = await run("{ a b own a2: a b2: b own2: own }");
    expect(data).toEqual({ a: OK, b: OK, own: OK, a2: null, b2: null, own2: OK });
  });

  test("a field's limit in shadow leaves the type's default in force", async () => {
    const { codes } = limited("type Query @rateLimit(permits: 2) { a: String @rateLimit(permits: 1, shadow: true) }");
    expect(await codes(3, "{ a }")).toEqual([OK, OK, LIMITED]);
  });

  test("on a type, a limit with a key is one budget that every field pays besides its own", async () => {
    const { run } = limited(`type Query { q: Int } type Mutation { a: String @rateLimit(permits: 1) }
      extend type Mutation @rateLimit(key: "writes", permits: 4) { b: String, dear: String @rateLimit(key: "writes", permits: 4, cost: 2) }`);
    const { data } = await run("mutation { a a2: a dear b b2: b }");
    expect(data).toEqual({ a: OK, a2: null, dear: OK, b: OK, b2: null });
  });

  test.each([
    "interface Node { secret: String @rateLimit(permits: 2) }",
    "interface Node @rateLimit(permits: 2) { secret: String }",
  ])("%s holds for every implementer, however it is selected", async (node) => {
    const item = (__typename) => () => ({ __typename, secret: "s" });
    const { limiter, code } = limited(
      `${node} type A implements Node { secret: String } type B implements Node { secret: String }
       type Query { node: Node, b: B }`,
      { Query: { node: item("A"), b: item("B") } },
    );
    expect([await code("{ node { secret } }"), await code("{ b { secret } }")]).toEqual([OK, OK]);
    expect(await code("{ node { ... on A { secret } } }")).toBe(LIMITED);
    expect(await limiter.peek("Node.secret", { user: "ann" })).toMatchObject([{ name: "Node.secret", remaining: 0 }]);
  });

  test("each item of a list is charged", async () => {
    const items = () => Array.from({ length: 10_000 }, (_, id) => ({ id, price: 1 }));
    const { run } = limited("type Item { price: Int @rateLimit(permits: 9998) } type Query { items: [Item] }", {
      Query: { items },
    });
    const { errors } = await run("{ items { price } }");
    expect(errors.map(({ path }) => path)).toEqual([
      ["items", 9998, "price"],
      ["items", 9999, "price"],
    ]);
  });

  test("a subscription is charged once, before its source opens", async () => {
    let opened = 0;
    async function* source() {
      opened++;
      yield* [{ tick: 1 }, { tick: 2 }, { tick: 3 }];
    }
    const { schema } = limited("type Query { q: Int } type Subscription { tick: Int @cooldown }", {
      Subscription: { tick: { subscribe: source } },
    });
    const open = () => subscribe({ schema, document: parse("subscription { tick }"), contextValue: ann });
    const ticks = [];
    for await (const { data } of await open()) ticks.push(data.tick);
    expect([ticks, codeOf(await open()), opened]).toEqual([[1, 2, 3], LIMITED, 1]);
  });

  test("applying twice charges once, even with a wrapper in between", async () => {
    const limiter = limiterWith({ store: store() });
    const once = limiter.apply(schemaOf("type Query { a: String @rateLimit(permits: 2) }", { Query: { a: () => OK } }));
    const inner = once.getQueryType().getFields().a.resolve;
    const wrapped = addResolversToSchema({
      schema: once,
      resolvers: { Query: { a: async (...args) => inner(...args) } },
    });
    const { data } = await graphql({
      schema: limiter.apply(limiter.apply(wrapped)),
      source: "{ a b: a c: a }",
      contextValue: ann,
    });
    expect(data).toEqual({ a: OK, b: OK, c: null });
  });

  test("a resolver runs in its own request's AsyncLocalStorage", async () => {
    const storage = new AsyncLocalStorage();
    const { run } = limited("type Query { who: Int @rateLimit(permits: 99) }", {
      Query: { who: () => storage.getStore() },
    });
    const seen = await times(40, (i) => storage.run(i, async () => (await run("{ who }")).data.who));
    expect(seen).toEqual(await times(40, (i) => i));
  });

  test("many users at once each get exactly their permits", async () => {
    const { code } = limited("type Query { a: String @rateLimit(permits: 3) }");
    const codes = await times(1000, (i) => code("{ a }", { user: { id: i % 100 } }));
    expect(codes.slice(0, 300)).toEqual(Array(300).fill(OK));
    expect(countOf(codes, LIMITED)).toBe(700);
  });
});

test("the memory store is synchronous", () => {
  const { schema } = api("type Query { a: String @cooldown(refundOnError: true) @concurrencyLimit }");
  expect(graphqlSync({ schema, source: "{ a b: a }", contextValue: ann, rootValue: { a: OK } }).data).toEqual({
    a: OK,
    b: null,
  });
});

test("fields without limits keep their resolver, and limited ones use fieldResolver", async () => {
  const plain = schemaOf("type Query { free: String, a: String @rateLimit }", { Query: { free: () => OK } });
  const fieldResolver = (_source, _args, _context, info) => info.fieldName.toUpperCase();
  const schema = limiterWith({ fieldResolver }).apply(plain);
  expect(schema.getQueryType().getFields().free.resolve).toBe(plain.getQueryType().getFields().free.resolve);
  expect((await graphql({ schema, source: "{ a }", contextValue: ann })).data.a).toBe("A");
});
