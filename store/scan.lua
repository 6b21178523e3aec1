-- Returns one page of a range: whether more may follow, then keys and values in turn.
local values, index, turn = unpack(KEYS)
local reverse, start, stop, limit, me, turn_ms = unpack(ARGV)
local PAGE_BYTES = 4194304

if me ~= '' and redis.call('GET', turn) == me then
  redis.call('PEXPIRE', turn, turn_ms)
end
local range = {'ZRANGE', index, start, stop, 'BYLEX', 'LIMIT', 0, limit}
if reverse == '1' then
  range[#range + 1] = 'REV'
end
local keys = redis.call(unpack(range))
local page, bytes = {#keys == tonumber(limit) and 1 or 0}, 0
for _, key in ipairs(keys) do
  if bytes > PAGE_BYTES then
    page[1] = 1
    break
  end
  local value = redis.call('HGET', values, key)
  if not value then
    return redis.error_reply('ERR the index lists a key that has no value; the store was edited, or Redis evicted part of it')
  end
  page[#page + 1] = key
  page[#page + 1] = value
  bytes = bytes + #value
end
return page
