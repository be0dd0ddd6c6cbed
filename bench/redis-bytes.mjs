import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createLimiter } from "../dist/esm/index.js";

/** A limit, and how many calls to make 1/64 of its window apart, which gives the largest value it can have. */
const shapes = [
  ["cooldown", { permits: 1 }, 1],
  ["token bucket", { permits: 1000, burst: 1000, algorithm: "TOKEN_BUCKET", cost: 50 }, 10],
  ["fixed window", { permits: 1000, algorithm: "FIXED_WINDOW" }, 10],
  ["sliding window, 10 permits, all used", { permits: 10 }, 10],
  ["sliding window, any size, full", { permits: 1_000_000 }, 80],
];
const CALLERS = 500;
const EXPIRE = 3;

/** Rows of: shape, MEMORY USAGE of a key with a short id and with a UUID, and the growth of used_memory per UUID. */
export async function redisBytes({ url, admin }) {
  const limiter = createLimiter({ store: url, timeoutMs: 10_000 });
  const usedMemory = async () => Number(/used_memory:(\d+)/.exec(await admin.info("memory"))[1]);
  const rows = [];
  for (const [name, terms, calls] of shapes) {
    const users = ["12345", ...Array.from({ length: CALLERS }, () => randomUUID())];
    for (let call = 0; call < calls; call++) {
      if (call === 0) await admin.flushall();
      await Promise.all([
        sleep((EXPIRE * 1000) / 64),
        ...users.map((user) => limiter.consume({ key: name, expire: EXPIRE, ...terms }, { user })),
      ]);
    }
    const usage = async (pattern) => admin.memory("USAGE", (await admin.keys(pattern))[0]);
    const sizes = [await usage("*{12345}*"), await usage("*{#*")];
    const full = await usedMemory();
    await admin.flushall();
    rows.push([name, ...sizes, Math.round((full - (await usedMemory())) / users.length)]);
  }
  await limiter.close();
  return rows;
}
