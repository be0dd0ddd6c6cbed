// Both stores at a time that the test chooses. A rig's `at(us, checks)` answers the checks as one batch.
import { randomUUID } from "node:crypto";
import { performance } from "node:perf_hooks";
import { script } from "../../src/generated/script.js";
import { MemoryStore } from "../../src/store/memory/memory-store.js";
import { Batch } from "../../src/store/redis/batch.js";
import { keyNamer } from "../../src/store/redis/keys.js";
import { Action, Algorithm, newCheck, refuses, UNSPENT } from "../../src/store/store.js";

/** Where the tests' time starts: past 2^32 ticks, and on no round number. */
export const START = 1_234_567_890_123;

// Shadows `redis` for the unchanged script, with a clock that the test sets and keys that expire by it.
const PRELUDE = `
local real, at = redis, tonumber(ARGV[2])
local redis = { call = function(command, ...)
  if command == 'TIME' then return { math.floor(at / 1000000), at % 1000000 } end
  local key, value, option, ttl = ...
  if command == 'SETRANGE' then
    assert(real.call('STRLEN', key) == #option, 'only a value of the same length can be written in place')
  elseif command == 'SET' then
    assert(option == 'PX' and tonumber(ttl) > 0, 'a key must expire')
    return real.call('MSET', key, value, key .. ':expiry', math.floor(at / 1000) + ttl + 1)
  end
  if command == 'MGET' then
    for _, name in ipairs({ ... }) do
      if at >= 1000 * (real.call('GET', name .. ':expiry') or 0) then real.call('DEL', name) end
    end
  end
  return real.call(command, ...)
end }
`;

export function memoryRig() {
  const store = new MemoryStore(1_000_000);
  return {
    async at(us, checks) {
      performance.now = () => (START + us + 0.5) / 1000;
      for (const check of checks) store.run(check);
      delete performance.now;
      await store.close();
    },
  };
}

export function luaRig(client, prefix = randomUUID()) {
  const keyOf = keyNamer(prefix);
  return {
    keyOf,
    async at(us, checks) {
      const batch = new Batch(0, { watch() {}, tidy() {} }, () => {});
      for (const check of checks) if (!batch.merge(check)) batch.add(check, keyOf);
      const request = batch.encode(Infinity);
      batch.answer(
        await client.callBuffer("eval", PRELUDE + script, batch.keys.length, ...batch.keys, request, START + us),
      );
    },
  };
}

export function budget(algorithm, windowUs, id = "budget") {
  return { id, algorithm: Algorithm[algorithm], windowUs, leased: false };
}

export function charge(budget, { permits, burst = permits, cost = 1, owner = "ann", shadow = false, stamp = UNSPENT }) {
  const answer = { remaining: 0, waitUs: 0, resetUs: 0, stamp };
  return { budget, owner, part: "", subject: owner, permits, capacity: permits && burst, cost, shadow, ...answer };
}

/** Runs one check, and returns its first charge with `allowed` for the whole. */
export async function act(rig, us, action, ...charges) {
  const check = newCheck(Action[action], charges);
  await rig.at(us, [check]);
  if (check.fault) throw check.fault;
  return { ...charges[0], allowed: !charges.some(refuses) };
}
