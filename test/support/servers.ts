// Real Redis servers on free loopback ports, for the tests, the chaos run and the benchmark.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";

export const HOST = "127.0.0.1";

/**
 * Taken from below the range that the system hands to outgoing sockets, so that a port stays free while its server
 * restarts. Jest's workers each have a range of their own.
 */
export async function freePort() {
  for (;;) {
    const port = 11_000 + (Number(process.env.JEST_WORKER_ID ?? 0) % 40) * 500 + Math.floor(Math.random() * 500);
    if (handedOut.has(port)) continue;
    const probe = createServer();
    const free = await once(probe.listen(port, HOST), "listening").then(
      () => true,
      () => false,
    );
    await new Promise((resolve) => probe.close(resolve));
    handedOut.add(port);
    if (free) return port;
  }
}
const handedOut = new Set();

/** Resolves to the first truthy result. */
export async function until(condition, patienceMs = 20_000) {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${condition}`);
    await sleep(20);
  }
}

/** `config` is lines of redis.conf. `admin` is a client that follows the server through restarts. */
export async function startRedis(config = [], flags = []) {
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), "graphql-throttle-"));
  const file = join(dir, "redis.conf");
  writeFileSync(
    file,
    [`port ${port}`, `bind ${HOST}`, `dir ${dir}`, ...(flags.length ? [] : ['save ""']), ...config].join("\n"),
  );
  const admin = new Redis({
    host: HOST,
    port,
    lazyConnect: true,
    retryStrategy: () => 20,
    maxRetriesPerRequest: null,
    disconnectTimeout: 0,
    enableReadyCheck: false,
  });
  admin.on("error", () => {});
  let child;
  const killNow = () => child.kill("SIGKILL");

  const server = {
    port,
    dir,
    admin,
    url: `redis://${HOST}:${port}`,
    async start(ready = /Ready to accept|Sentinel ID/) {
      child = spawn(process.env.REDIS_SERVER ?? "redis-server", [file, ...flags], {
        stdio: ["ignore", "pipe", "inherit"],
      });
      let log = "";
      await new Promise((resolve, reject) => {
        child.on("error", reject).on("exit", () => reject(new Error(`Redis did not start:\n${log}`)));
        child.stdout.on("data", (text) => {
          log = (log + text).slice(-4000);
          if (ready.test(log)) resolve(undefined);
        });
      });
    },
    freeze: () => child.kill("SIGSTOP"),
    thaw: () => child.kill("SIGCONT"),
    async kill() {
      if (killNow()) await once(child, "exit");
    },
    async stop() {
      admin.disconnect();
      await server.kill();
      process.off("exit", killNow);
      rmSync(dir, { recursive: true, force: true });
    },
    /** How often each command has run since the last call. */
    async commandCounts() {
      const stats = await admin.info("commandstats");
      await admin.config("RESETSTAT");
      return Object.fromEntries(
        [...stats.matchAll(/cmdstat_(\S+):calls=(\d+)/g)].map(([, name, calls]) => [name, Number(calls)]),
      );
    },
  };
  process.setMaxListeners(100).on("exit", killNow);
  await server.start();
  return server;
}

const REPLICATION = ["repl-diskless-sync-delay 0"];
const isInSync = async (replica) => (await replica.admin.info("replication")).includes("master_link_status:up");

/** Three masters, each with a replica if asked. */
export async function startCluster({ replicas = false } = {}) {
  const nodes = [];
  for (let i = 0; i < (replicas ? 6 : 3); i++) {
    const bus = await freePort();
    const node = await startRedis([
      "cluster-enabled yes",
      `cluster-port ${bus}`,
      "cluster-node-timeout 1500",
      ...REPLICATION,
    ]);
    nodes.push({ ...node, bus, id: await node.admin.cluster("MYID") });
  }
  const masters = nodes.slice(0, 3);
  for (const [i, { admin }] of masters.entries()) {
    await admin.call("CLUSTER", "ADDSLOTSRANGE", Math.floor((i * 16384) / 3), Math.floor(((i + 1) * 16384) / 3) - 1);
    await admin.call("CLUSTER", "SET-CONFIG-EPOCH", i + 1);
  }
  for (const [i, node] of nodes.entries()) {
    for (const other of nodes.slice(0, i)) await node.admin.call("CLUSTER", "MEET", HOST, other.port, other.bus);
  }
  const everyNode = (holds) => until(async () => (await Promise.all(nodes.map(holds))).every(Boolean));
  await everyNode(async ({ admin }) => (await admin.cluster("INFO")).includes("cluster_state:ok"));
  await everyNode(
    async ({ admin }) => (await admin.cluster("NODES")).match(/ (myself,)?master /g).length === nodes.length,
  );
  for (const [i, replica] of nodes.slice(3).entries()) await replica.admin.cluster("REPLICATE", masters[i].id);
  for (const replica of nodes.slice(3)) await until(() => isInSync(replica));
  await everyNode(async ({ admin }) => (await admin.cluster("NODES")).split("slave").length === nodes.length - 2);
  return {
    nodes,
    masters,
    seeds: masters.map(({ port }) => ({ host: HOST, port })),
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}

/** A master, its replica and one sentinel. */
export async function startSentinel() {
  const master = await startRedis(REPLICATION);
  const replica = await startRedis([`replicaof ${HOST} ${master.port}`]);
  await until(() => isInSync(replica));
  const watch = [
    `sentinel monitor main ${HOST} ${master.port} 1`,
    "sentinel down-after-milliseconds main 1000",
    "sentinel failover-timeout main 3000",
  ];
  const sentinel = await startRedis(watch, ["--sentinel"]);
  await until(async () =>
    String(await sentinel.admin.call("SENTINEL", "REPLICAS", "main")).includes("master-link-status,ok"),
  );
  return {
    master,
    replica,
    sentinel,
    options: { name: "main", sentinels: [{ host: HOST, port: sentinel.port }] },
    stop: () => Promise.all([sentinel, replica, master].map((server) => server.stop())),
  };
}
