-- Calls, allocation, strings, sorting, errors and coroutines, repeated arg[1] times.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end
local function count(node) return node[1] and 1 + count(node[1]) + count(node[2]) or 1 end

local function words()
  local list, seen, distinct = {}, {}, 0
  for i = 1, 40000 do list[i] = string.format("%x-%s", i * 7919 % 10007, ("ab"):rep(i % 9)) end
  table.sort(list)
  for word in table.concat(list, " "):gsub("ab", "c"):gmatch("%S+") do seen[word] = true end
  for _ in pairs(seen) do distinct = distinct + 1 end
  return distinct
end

local function unwinding()
  local sum = 0
  for value in coroutine.wrap(function() for i = 1, 100000 do coroutine.yield(i) end end) do
    sum = sum + select(2, pcall(error, value))
  end
  return sum
end

for _ = 1, tonumber(arg[1]) do
  local nodes = 0
  for _ = 1, 8 do nodes = nodes + count(tree(15)) end
  print(fib(29), nodes, words(), unwinding())
end
