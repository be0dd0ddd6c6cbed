import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "ioredis";
import { api, clientOf, countOf, forTest, LIMITED, OK, times, UNAVAILABLE } from "./support/api.js";
import { defer } from "./support/cleanup.js";
import { HOST, startCluster, startSentinel, until } from "./support/servers.js";

jest.setTimeout(60_000);

function apiOn({ seeds }, sdl, options = {}, clientOptions = {}) {
  const store = new Cluster(seeds, {
    ...clientOptions,
    redisOptions: { disconnectTimeout: 0, ...clientOptions.redisOptions },
  }).on("error", () => {});
  defer(() => store.disconnect());
  return api(sdl, { store, onDecision() {}, ...options });
}

/** Calls as 200 users, over and over, until stopped. Tallies each user's codes. */
function underLoad(code) {
  const tallies = Array.from({ length: 200 }, () => ({ [OK]: 0, [LIMITED]: 0, [UNAVAILABLE]: 0 }));
  let [running, last] = [true, []];
  const done = (async () => {
    while (running) {
      last = await times(200, (userId) => code("{ a }", { userId }));
      for (const [user, outcome] of last.entries()) tallies[user][outcome]++;
      await sleep(20);
    }
  })();
  const stop = () => {
    running = false;
    return done.then(() => tallies);
  };
  defer(stop);
  const healthy = async (patienceMs) => {
    last = [];
    await until(() => last.length > 0 && !last.includes(UNAVAILABLE), patienceMs);
  };
  return { stop, healthy };
}

const BIG = 1_000_000;
const counted = `type Query { a: String @rateLimit(key: "all", permits: ${BIG}, expire: 600) @rateLimit(permits: ${BIG}, expire: 900) }`;
const spentBy = async (limiter, user) => BIG - (await limiter.peek("all", { user }))[0].remaining;

async function beginMoving(slot, from, to) {
  await to.admin.cluster("SETSLOT", slot, "IMPORTING", from.id);
  await from.admin.cluster("SETSLOT", slot, "MIGRATING", to.id);
}
const moveKeys = (keys, from, to) =>
  keys.length > 0 && from.admin.call("MIGRATE", HOST, to.port, "", 0, 5000, "KEYS", ...keys);
async function finishMoving(slot, from, to) {
  await moveKeys(await from.admin.cluster("GETKEYSINSLOT", slot, 1000), from, to);
  for (const { admin } of [to, from]) await admin.cluster("SETSLOT", slot, "NODE", to.id);
}
async function placeOf(cluster, pattern) {
  for (const [i, node] of cluster.masters.entries()) {
    const keys = await node.admin.keys(pattern);
    if (keys.length > 0)
      return { keys, from: node, to: cluster.masters[(i + 1) % 3], slot: await node.admin.cluster("KEYSLOT", keys[0]) };
  }
}

describe("a cluster of three masters", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster.stop());
  beforeEach(() => Promise.all(cluster.masters.map(({ admin }) => admin.flushall())));
  const total = async (read) => (await Promise.all(cluster.masters.map(read))).reduce((a, b) => a + b);

  test("callers spread evenly, and a node's checks arrive together", async () => {
    const { code } = apiOn(
      cluster,
      "type Query { a: String @rateLimit }",
      { timeoutMs: 5000 },
      { keyPrefix: "app:", lazyConnect: true },
    );
    await times(30, (i) => code("{ a }", { userId: `warm${i}` }));
    await total((node) => node.commandCounts());
    expect(countOf(await times(3000, (userId) => code("{ a }", { userId })), OK)).toBe(3000);
    expect(
      await total(async ({ admin }) => Number(/total_reads_processed:(\d+)/.exec(await admin.info("stats"))[1])),
    ).toBeLessThan(500);
    for (const { admin } of cluster.masters)
      expect(Math.abs((await admin.keys("app:*")).length - 1010)).toBeLessThan(100);
  });

  test("a caller's own limits are one atomic call", async () => {
    const { code } = apiOn(cluster, 'type Query { a(x: ID): String @rateLimit @cooldown(args: ["x"]) }');
    await total((node) => node.commandCounts());
    expect(await times(3, () => code("{ a }"))).toEqual([OK, LIMITED, LIMITED]);
    expect(await total(async (node) => (await node.commandCounts()).evalsha ?? 0)).toBe(1);
  });

  test("a per-user and a global limit both hold, and a refusal by either spends nothing", async () => {
    const sdl =
      'type Query { a: String @rateLimit(key: "all", permits: 50, expire: 600, by: GLOBAL) @rateLimit(key: "own", permits: 3) }';
    const apis = [0, 1].map(() => apiOn(cluster, sdl, { prefix: "both", timeoutMs: 5000 }));
    const codes = await times(300, (i) => apis[i % 2].code("{ a }", { userId: i % 30 }));
    expect([countOf(codes, OK), countOf(codes, LIMITED)]).toEqual([50, 250]);
    for (let user = 0; user < 30; user++) {
      const served = countOf(
        codes.filter((_, i) => i % 30 === user),
        OK,
      );
      expect(await apis[0].limiter.peek("Query.a", { user })).toMatchObject([
        { remaining: 0 },
        { remaining: 3 - served },
      ]);
    }
  });

  test("a refusal states the longest wait, though that limit's turn never came", async () => {
    const { run } = apiOn(
      cluster,
      'type Query { a: String @cooldown(seconds: 5) @cooldown(key: "all", seconds: 600, by: GLOBAL) }',
    );
    await run("{ a }");
    for (const _ of ["from Redis", "remembered"]) expect((await run("{ a }")).errors[0].extensions.limit).toBe("all");
  });

  test("a slot that is stuck halfway through a migration still counts exactly", async () => {
    const { code, codes, limiter } = apiOn(
      cluster,
      "type Query { a: String @rateLimit(permits: 9, expire: 99) @rateLimit(permits: 4) }",
    );
    await code("{ a }");
    const { keys, slot, from, to } = await placeOf(cluster, "*");
    await beginMoving(slot, from, to);
    await moveKeys(keys.slice(1), from, to);
    expect(await codes(2, "{ a }")).toEqual([OK, OK]);
    expect((await times(3, () => code("{ a }"))).sort()).toEqual([LIMITED, LIMITED, OK]);
    await finishMoving(slot, from, to);
    expect(await limiter.peek("Query.a", { user: "ann" })).toMatchObject([{ remaining: 5 }, { remaining: 0 }]);
  });

  test("resharding under load loses no call and charges none twice", async () => {
    const { code, limiter } = apiOn(cluster, counted, { timeoutMs: 5000 });
    const load = underLoad(code);
    await load.healthy();
    for (let user = 0; user < 60; user++) {
      const { slot, from, to } = await placeOf(cluster, `*{${user}}*`);
      await beginMoving(slot, from, to);
      await moveKeys(await from.admin.cluster("GETKEYSINSLOT", slot, 1), from, to);
      await sleep(15);
      await finishMoving(slot, from, to);
    }
    const tallies = await load.stop();
    expect(tallies.filter((tally) => tally[UNAVAILABLE] > 0)).toEqual([]);
    expect(await times(200, (user) => spentBy(limiter, user))).toEqual(tallies.map((tally) => tally[OK]));
  });

  test("a wrong password is an outage with its cause", async () => {
    const causes = [];
    const options = { onDecision: ({ cause }) => causes.push(cause.message) };
    const { codes } = apiOn(cluster, counted, options, { redisOptions: { username: "nobody", password: "wrong" } });
    expect([await codes(2, "{ a }"), causes.at(-1)]).toEqual([
      [UNAVAILABLE, UNAVAILABLE],
      expect.stringContaining("WRONGPASS"),
    ]);
  });

  test("the ACL in the docs is enough", async () => {
    const rules =
      "~gt:* +eval +evalsha +time +mget +set +setrange +del +asking +cluster|slots +cluster|info +info".split(" ");
    for (const { admin } of cluster.masters) await admin.call("ACL", "SETUSER", "limiter", "on", ">secret", ...rules);
    const { code } = apiOn(
      cluster,
      "type Query { a: String @cooldown }",
      { prefix: "gt" },
      { redisOptions: { username: "limiter", password: "secret" } },
    );
    expect(await times(30, (userId) => code("{ a }", { userId }))).toEqual(Array(30).fill(OK));
  });
});

/** Replication is asynchronous, so a failover can lose the last writes. It must never add any. */
async function expectChargedAtMostOnce(limiter, tallies) {
  for (const [user, tally] of tallies.entries()) {
    const spent = await spentBy(limiter, user);
    expect(spent).toBeLessThanOrEqual(tally[OK] + Math.min(1, tally[UNAVAILABLE]));
    expect(spent).toBeGreaterThanOrEqual(tally[OK] - 2);
  }
}

test.each(["kill", "freeze"])(
  "Cluster fails over under load (%s), and other masters' callers go on at first",
  async (fault) => {
    const cluster = await forTest(startCluster({ replicas: true }));
    for (const { admin } of cluster.nodes) await admin.config("SET", "cluster-require-full-coverage", "no");
    const { code, limiter } = apiOn(cluster, counted);
    const load = underLoad(code);
    await load.healthy();
    await cluster.masters[0][fault]();
    await until(async () => (await cluster.nodes[3].admin.role())[0] === "master");
    await load.healthy(3000);
    const tallies = await load.stop();
    const hit = tallies.filter((tally) => tally[UNAVAILABLE] > 0).length;
    expect(hit > 40 && hit < 100).toBe(true);
    await expectChargedAtMostOnce(limiter, tallies);
  },
);

test("a Cluster that is down at the start is an outage, and then works", async () => {
  const cluster = await forTest(startCluster());
  await Promise.all(cluster.nodes.map((node) => node.kill()));
  const { code, codes } = apiOn(cluster, "type Query { a: String @cooldown }", { timeoutMs: 100 });
  expect(await codes(2, "{ a }")).toEqual([UNAVAILABLE, UNAVAILABLE]);
  await Promise.all(cluster.nodes.map((node) => node.start()));
  await until(async () => (await code("{ a }")) === OK);
});

test.each(["kill", "freeze", "by hand"])("Sentinel fails over under load (%s)", async (fault) => {
  const { master, sentinel, replica, options } = await forTest(startSentinel());
  const { code, limiter } = api(counted, { store: clientOf(options), onDecision() {} });
  const load = underLoad(code);
  await load.healthy();
  await (fault === "by hand" ? sentinel.admin.call("SENTINEL", "FAILOVER", "main") : master[fault]());
  await until(async () => (await sentinel.admin.call("SENTINEL", "MASTER", "main")).includes(String(replica.port)));
  await replica.commandCounts();
  await until(async () => (await replica.commandCounts()).evalsha, 2000);
  await load.healthy(2000);
  const tallies = await load.stop();
  // By hand, the old master takes writes until the sentinel announces the new one, and those are lost.
  if (fault === "by hand") expect(await spentBy(limiter, 0)).toBeLessThanOrEqual(tallies[0][OK] + 1);
  else await expectChargedAtMostOnce(limiter, tallies);
});
