-- core.Ledger.Apply, on the hash KEYS[1]. Lengths of time are in nanoseconds.
local channel, set = ARGV[1], ARGV[2]
local numbers = {}
for i = 3, #ARGV do numbers[i - 2] = tonumber(ARGV[i]) end
local hold, book, gap, patience, retries, reserve, earned, failures,
  tolerance, long_backlog, probe_gap, most_gaps, lifetime = unpack(numbers)

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local was = redis.call('HMGET', KEYS[1], 'at', 'busy', 'booked', 'hold', 'debt', 'failed', 'gap')
for i = 1, 7 do was[i] = tonumber(was[i]) or 0 end
local elapsed = math.max(0, now - was[1]) * 1e3
local busy, booked, held = math.max(0, was[2] - elapsed), was[3], math.max(0, was[4] - elapsed)

if hold > held and (held == 0 or hold > held + tolerance) then
  redis.call('PUBLISH', channel, ARGV[3] .. ' ' .. set)
end
held = math.max(held, hold)

if book == 0 then
  gap = was[7]
elseif busy > long_backlog and gap < was[7] then
  busy = math.floor(busy * (gap / was[7]))
end
local wait = busy
if busy <= patience then busy, booked = busy + book, booked + book end

local debt, failed = was[5] - elapsed / probe_gap / math.min(math.max(1, was[6] / reserve), most_gaps), was[6]
if debt <= 0 then debt, failed = 0, 0 end
failed = failed + failures
if earned > 0 then failed = math.max(0, math.min(failed - earned, reserve)) end
debt = debt - earned
local granted = math.min(retries, math.max(0, math.floor(reserve - debt)))
debt = math.max(0, debt + granted)

redis.call('HSET', KEYS[1], 'at', now, 'busy', busy, 'booked', booked, 'hold', held, 'debt', debt, 'failed', failed, 'gap', gap)
redis.call('PEXPIRE', KEYS[1], math.ceil((lifetime + math.max(busy, held)) / 1e6))

local members = book > 0 and redis.call('ZCARD', KEYS[2]) or 0
return {held, members, wait, booked, granted, failed, debt > reserve - 1 and 1 or 0}
