-- This is core.Ledger.Apply, on the hash KEYS[1], and a test holds the two equal. KEYS[2] is the census.
-- KEYS[3] is the hash of the entry's account, which for account 0 is KEYS[1].
-- Lengths of time are in nanoseconds. The clock is in microseconds, which a Lua number can hold exactly.
local channel, set = ARGV[1], ARGV[2]
local numbers = {}
for i = 3, #ARGV do
  numbers[i - 2] = tonumber(ARGV[i])
end
-- The first eight are the fields of a core.Entry, and the rest are constants.
local hold, book, gap, patience, retries, reserve, earned, failures,
  tolerance, long_backlog, probe_gap, most_gaps, lifetime = unpack(numbers)

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local function read(key, ...)
  local stored = redis.call('HMGET', key, ...)
  for i = 1, #stored do
    stored[i] = tonumber(stored[i]) or 0
  end
  return unpack(stored)
end
local last_used, busy, booked, held, last_gap = read(KEYS[1], 'at', 'busy', 'booked', 'hold', 'gap')
local account_used, debt, failed = read(KEYS[3], 'at', 'debt', 'failed')

-- The ledger keeps what is left of each time, so a clock that is set back holds nobody for longer.
local elapsed = math.max(0, now - last_used) * 1e3
busy = math.max(0, busy - elapsed)
held = math.max(0, held - elapsed)

-- A hold is published only if it adds enough, so that a crowd's refusals make one message.
if hold > held and (held == 0 or hold > held + tolerance) then
  redis.call('PUBLISH', channel, ARGV[3] .. ' ' .. set)
end
held = math.max(held, hold)

-- Turns at the rate are booked after all earlier ones. If the rate has risen, a long backlog is first closed up.
if book == 0 then
  gap = last_gap
elseif busy > long_backlog and gap < last_gap then
  busy = math.floor(busy * (gap / last_gap))
end
local wait = busy
if wait <= patience then
  busy = busy + book
  booked = booked + book
end

-- The debt is the retries that no success has paid for. Time forgives it, more slowly the more of them have failed.
local slowdown = math.min(math.max(1, failed / reserve), most_gaps)
debt = debt - math.max(0, now - account_used) * 1e3 / probe_gap / slowdown
if debt <= 0 then
  debt, failed = 0, 0
end
failed = failed + failures
if earned > 0 then
  failed = math.max(0, math.min(failed - earned, reserve))
end
debt = debt - earned
local granted = math.min(retries, math.max(0, math.floor(reserve - debt)))
debt = math.max(0, debt + granted)

redis.call('HSET', KEYS[3], 'at', now, 'debt', debt, 'failed', failed)
redis.call('PEXPIRE', KEYS[3], math.ceil(lifetime / 1e6))
redis.call('HSET', KEYS[1], 'at', now, 'busy', busy, 'booked', booked, 'hold', held, 'gap', gap)
redis.call('PEXPIRE', KEYS[1], math.ceil((lifetime + math.max(busy, held)) / 1e6))

local members = book > 0 and redis.call('ZCARD', KEYS[2]) or 0
local spent = debt > reserve - 1 and 1 or 0
return {held, members, wait, booked, granted, failed, spent}
