import { EventEmitter, on } from "node:events";
import { createClient } from "graphql-ws";
import { useServer } from "graphql-ws/use/ws";
import { WebSocket, WebSocketServer } from "ws";
import { LIMITED, limiterWith, schemaOf, sharedRedis } from "../support/api.js";
import { defer } from "../support/cleanup.js";
import { listen, post, servers } from "../support/http.js";
import { until } from "../support/servers.js";

const redis = sharedRedis();

function ticker(directive, options = {}) {
  const events = new EventEmitter();
  const limiter = limiterWith({ store: redis.url, ...options });
  const resolvers = { Subscription: { tick: { subscribe: () => on(events, "tick"), resolve: ([n]) => n } } };
  const schema = limiter.apply(
    schemaOf(`type Query { a: Int @rateLimit(permits: 9) } type Subscription { tick: Int ${directive} }`, resolvers),
  );
  return { events, limiter, schema };
}

async function overSocket(schema) {
  const { server, url } = await listen(undefined);
  const sockets = useServer(
    { schema, context: ({ extra }) => ({ req: extra.request }) },
    new WebSocketServer({ server }),
  );
  defer(() => sockets.dispose());
  return () => {
    const client = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, retryAttempts: 0 });
    defer(() => client.dispose());
    return { client, open: () => client.iterate({ query: "subscription { tick }" }) };
  };
}

test("over graphql-ws a subscription is charged once, and a refusal opens no source", async () => {
  const { events, schema } = ticker('@cooldown(seconds: 60, msg: "One is enough")');
  const { open } = (await overSocket(schema))();
  const stream = open();
  await until(() => events.listenerCount("tick"));
  for (const tick of [1, 2, 3]) {
    events.emit("tick", tick);
    expect((await stream.next()).value).toEqual({ data: { tick } });
  }
  const { errors } = (await open().next()).value;
  expect(errors).toMatchObject([{ message: "One is enough" }]);
  expect([Object.keys(errors[0].extensions), events.listenerCount("tick")]).toEqual([
    ["code", "limit", "retryAfterMs"],
    1,
  ]);
});

test("a socket that closes frees its subscription's slot", async () => {
  const { events, limiter, schema } = ticker("@concurrencyLimit");
  const connect = await overSocket(schema);
  const first = connect();
  first.open();
  await until(() => events.listenerCount("tick"));
  expect((await connect().open().next()).value.errors[0].extensions.code).toBe(LIMITED);
  await first.client.dispose();
  await until(async () => (await limiter.peek("Subscription.tick", { ip: "127.0.0.1" }))[0].remaining === 1, 2000);
  expect(events.listenerCount("tick")).toBe(0);
});

test("Yoga refuses a subscription over server-sent events, with the wait", async () => {
  const { limiter, schema } = ticker("@cooldown(seconds: 60)");
  await limiter.consume("Subscription.tick", { user: "ann" });
  const url = await servers.yoga(limiter, schema);
  const response = await fetch(`${url}?query=subscription{tick}`, {
    headers: { accept: "text/event-stream", "x-user": "ann" },
  });
  expect([response.headers.get("retry-after"), await response.text()]).toEqual([
    "60",
    expect.stringContaining(LIMITED),
  ]);
});

test.each(["apollo", "yoga"])("%s never gives one operation's async user to another", async (kind) => {
  const identify = jest.fn(async ({ userId }) => userId);
  const { limiter, schema } = ticker("", { identify });
  const url = await servers[kind](limiter, schema);
  for (const user of ["ann", "bob"])
    expect((await post(url, "{ a b: a }", { "x-user": user })).headers.ratelimit).toContain("r=7");
  expect(identify).toHaveBeenCalledTimes(2);
});
