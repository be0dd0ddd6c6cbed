-- Runs a batch of checks in order, atomically. memory/algorithms.ts has the same algorithms under the same names.
--
-- KEYS   one per charge; a key may come more than once
-- ARGV   one packed string: the deadline, then a RECORD per charge
-- Reply  one packed string: the time, then an ANSWER per charge. Past the deadline it is the time alone, and nothing
--        is done: the caller has been told of an outage by then.
--
-- Times are whole microseconds. docs/redis-format.md describes the stored values.

local pack, unpack_at, sub = struct.pack, struct.unpack, string.sub
local floor, ceil, max, min = math.floor, math.ceil, math.max, math.min

-- action, charges in this check, algorithm, shadow, calls that make this same check, permits, capacity, cost, window,
-- stamp
local RECORD, RECORD_SIZE = '<BBBBI4I4I4I4dd', 36
-- calls granted (-1 if the stored value is damaged), permits left after them, wait for one more, reset, stamp
local ANSWER = '<ddddd'
local SPEND, PEEK, RENEW, RESET = 1, 2, 4, 5
local SLIDING_WINDOW = 1
local NEVER, LAST_TIME = 1 / 0, 2 ^ 53

local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local request = ARGV[1]
if #KEYS == 0 or now > unpack_at('<d', request) then return pack('<d', now) end

-- The charge at hand, and its stored count. `older` holds 8 bytes for each earlier use of a sliding window.
local permits, window, tick
local time, count, born, total, older

local function clear()
  time, count, born, total, older = now, 0, now, 0, ''
end

local fixed = {}

function fixed.used()
  if now >= time + window then clear() end
  return count
end

function fixed.take(amount)
  if count == 0 then clear() end
  count = count + amount
  return time
end

function fixed.give(amount, stamp)
  if stamp == time then count = max(0, count - amount) end
end

function fixed.falls_to()
  return time + window
end

local bucket = {}

-- Here and below, a stored time can lie ahead of `now`: after a failover to a server whose clock is behind.
local function refilled(since)
  return now > since and floor((now - since) * permits / window) or 0
end

function bucket.used()
  return max(0, count - refilled(time))
end

function bucket.take(amount)
  if bucket.used() == 0 then clear() end
  if now - time >= 2 * window then
    local windows = floor((now - time) / window) - 1
    time, count = time + windows * window, count - windows * permits
    born = time
  end
  count = count + amount
  return max(now, time)
end

function bucket.give(amount, stamp)
  local owed = amount - refilled(stamp)
  if stamp >= time and owed > 0 then count = max(0, count - owed) end
end

function bucket.falls_to(target)
  return time + ceil((count - target) * window / permits)
end

local sliding = {}

local function cell_of(at)
  return ceil(at / (floor(window / 64 / tick) * tick))
end

-- An older use keeps the low 32 bits of its time in ticks. The newest use, under 2^31 ticks later, gives the rest.
local function use_at(offset)
  local low, amount = unpack_at('>I4I4', older, offset)
  local newest = ceil(time / tick)
  return (newest - (newest - low) % 2 ^ 32) * tick, amount
end

function sliding.used()
  if now >= time + window then clear() end
  local offset = 1
  while offset < #older do
    local at, amount = use_at(offset)
    if now < at + window then break end
    total, offset = total - amount, offset + 8
  end
  if offset > 1 then older = sub(older, offset) end
  return total + count
end

function sliding.take(amount)
  if count == 0 then
    clear()
  elseif now > time then
    if cell_of(now) ~= cell_of(time) then
      older = older .. pack('>I4I4', ceil(time / tick) % 2 ^ 32, count)
      total, count = total + count, 0
    end
    time = now
  end
  count = count + amount
  return time
end

function sliding.give(amount, stamp)
  if stamp < born then return end
  local cell = cell_of(stamp)
  if cell == cell_of(time) then
    count = max(0, count - amount)
    if count == 0 and older ~= '' then
      time, count = use_at(#older - 7)
      total, older = total - count, sub(older, 1, -9)
    end
    return
  end
  for offset = #older - 7, 1, -8 do
    local at, held = use_at(offset)
    if cell_of(at) == cell then
      local kept = held > amount and sub(older, offset, offset + 3) .. pack('>I4', held - amount) or ''
      total, older = total - min(held, amount), sub(older, 1, offset - 1) .. kept .. sub(older, offset + 8)
      return
    end
  end
end

function sliding.falls_to(target)
  if target >= count then
    local out = total + count
    for offset = 1, #older, 8 do
      local at, amount = use_at(offset)
      out = out - amount
      if out <= target then return at + window end
    end
  end
  return time + window
end

local ALGORITHMS = { sliding, bucket, fixed }

-- Reads a stored value into the count at hand. False if this script cannot have written it.
local function load(value, algorithm)
  if not value then
    clear()
    return true
  elseif #value == 12 then
    time, count = unpack_at('>I7I5', value)
    born, total, older = time, 0, ''
  elseif algorithm == SLIDING_WINDOW and #value >= 23 and #value % 8 == 7 then
    time, count, born, total = unpack_at('>I7I5I7I4', value)
    older = sub(value, 24)
  else
    return false
  end
  return count > 0 and born <= time and time < LAST_TIME
end

local stored = redis.call('MGET', unpack(KEYS))
-- What this batch has made of each key: its value, or false once it is gone.
local written, emptied = {}, {}
local expiry, expiry_text

local function save(key, ends_at)
  local value = born == time and older == '' and pack('>I7I5', time, count)
    or pack('>I7I5I7I4', time, count, born, total) .. older
  -- Most keys of a batch expire together, and writing a number as text is slow.
  if ends_at ~= expiry then
    expiry, expiry_text = ends_at, string.format('%d', min(ceil(ends_at / 1000), LAST_TIME))
  end
  redis.call('SET', key, value, 'PXAT', expiry_text)
  written[key] = value
end

local function discard(key)
  written[key], emptied[#emptied + 1] = false, key
end

-- Applies charge `index` for up to `most` calls, and returns its ANSWER. A `trial` changes nothing, and returns only
-- how many calls the charge lets through, or -1.
local function apply(index, most, trial)
  local action, _, algorithm, shadow, calls, rate, capacity, cost, span, stamp =
    unpack_at(RECORD, request, 9 + (index - 1) * RECORD_SIZE)
  permits, window, tick = rate, span, span > 2 ^ 31 and ceil(span / 2 ^ 31) or 1
  local key, rules = KEYS[index], ALGORITHMS[algorithm]
  local value = written[key]
  if value == nil then value = stored[index] end
  if not load(action ~= RESET and value, algorithm) then
    if trial then return -1 end
    discard(key)
    return pack(ANSWER, -1, 0, 0, 0, -1)
  end

  local used = rules.used()
  local granted, wait, changed = 0, 0, action > PEEK
  if changed then
    if trial then return calls end
    if used > 0 then rules.give(cost, stamp) end
    stamp = action == RENEW and rules.take(cost) or -1
    used = rules.used()
  else
    local fitting = capacity > used and floor((capacity - used) / cost) or 0
    if trial then return shadow == 1 and calls or fitting end
    if action == SPEND then granted = fitting < most and fitting or most end
    changed = granted > 0
    stamp = changed and rules.take(granted * cost) or -1
    used = used + granted * cost
    if granted < calls and granted == fitting then
      wait = cost > capacity and NEVER or max(1, rules.falls_to(capacity - cost) - now)
    end
  end

  local reset = 0
  if used > 0 and capacity > 0 then reset = max(1, rules.falls_to(0) - now) end
  if changed then
    if used > 0 then save(key, now + reset) else discard(key) end
  end
  return pack(ANSWER, granted, capacity > used and capacity - used or 0, wait, reset, stamp)
end

local reply, index = { pack('<d', now) }, 1
while index <= #KEYS do
  local size, most = unpack_at('<xBxxI4', request, 9 + (index - 1) * RECORD_SIZE)
  local last = index + size - 1
  if size > 1 then
    for i = index, last do most = max(0, min(most, apply(i, most, true))) end
  end
  for i = index, last do reply[i + 1] = apply(i, most) end
  index = last + 1
end

-- Deleted last, because a slot that is migrating refuses to create a key again.
for _, key in ipairs(emptied) do
  if not written[key] then redis.call('DEL', key) end
end
return table.concat(reply)
