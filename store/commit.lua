-- Checks that a transaction's reads still hold and, if they do, applies its writes.
--
-- Whoever loses a race gets the turn, or a place in the queue for it, and
-- others may not write until it has tried again. That only ensures progress:
-- the checks alone make transactions serializable.
local values, index, turn, queue, outcome, signalled = unpack(KEYS)
local role, me, attempt, turn_ms, channel, topics = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local STAMP, CHUNK, REMEMBER_MS = 16, 1000, 3600000
local DONE, STALE, WAIT = 0, 1, 2

-- The other arguments are lists, each led by its length.
local at = 7
local function list()
  local first = at + 1
  at = first + ARGV[at]
  return first, at - 1
end

local function apply(command, key)
  local first, last = list()
  for i = first, last, CHUNK do
    redis.call(command, key, unpack(ARGV, i, math.min(i + CHUNK - 1, last)))
  end
end

-- Returns nil if all reads hold; else the place and value of each that does not.
local function check()
  local stale
  local first, last = list()
  local stamps = ARGV[at]
  at = at + 1
  for i = first, last, CHUNK do
    for j, value in ipairs(redis.call('HMGET', values, unpack(ARGV, i, math.min(i + CHUNK - 1, last)))) do
      local place = i - first + j - 1
      local stamp = value and value:sub(1, STAMP) or '----------------'
      if stamp ~= stamps:sub(place * STAMP + 1, (place + 1) * STAMP) then
        stale = stale or {STALE}
        stale[#stale + 1] = place
        stale[#stale + 1] = value or ''
      end
    end
  end
  -- Every key that a scan saw is among the reads, so the same count means the same keys.
  first, last = list()
  for i = first, last, 3 do
    if redis.call('ZLEXCOUNT', index, ARGV[i], ARGV[i + 1]) ~= tonumber(ARGV[i + 2]) then
      return stale or {STALE}
    end
  end
  return stale
end

local function pass_turn()
  local holder = redis.call('LPOP', queue)
  if holder then
    redis.call('SET', turn, holder, 'PX', turn_ms)
    redis.call('PUBLISH', channel .. holder, '')
  else
    redis.call('DEL', turn)
  end
  return holder
end

if role == 'view' then
  return check() or {DONE}
end

-- An attempt that arrives again, or late, must end as it did the first time.
local holder, previous = unpack(redis.call('MGET', turn, outcome))
local function remember(mark)
  if role == 'write' then
    redis.call('SET', outcome, mark .. attempt, 'PX', REMEMBER_MS)
  end
end
if previous == '+' .. attempt then
  remember('+') -- gives WAIT on this connection a write to wait for
  return {DONE}
elseif previous and tonumber(previous:sub(2)) >= tonumber(attempt) then
  return {WAIT}
end

local stale = check()
if not holder and redis.call('EXISTS', queue) == 1 then
  holder = pass_turn()
end
if holder and holder ~= me and (stale or role == 'write') then
  remember('-')
  if not redis.call('LPOS', queue, me) then
    redis.call('RPUSH', queue, me)
  end
  return {WAIT}
elseif stale then
  remember('-')
  redis.call('SET', turn, me, 'PX', turn_ms)
  return stale
end

if role == 'write' then
  remember('+') -- first, so that a Redis out of memory refuses before anything has changed
  apply('HSET', values)
  apply('ZADD', index)
  local deletions = at
  apply('HDEL', values)
  at = deletions
  apply('ZREM', index)
  if topics ~= '' then
    local mark = me .. attempt
    local before = redis.call('SET', signalled, mark, 'GET') or ''
    redis.call('PUBLISH', channel, before .. ' ' .. mark .. ' ' .. topics)
  end
end
if holder == me then
  pass_turn()
elseif holder then
  redis.call('LREM', queue, 0, me)
end
return {DONE}
