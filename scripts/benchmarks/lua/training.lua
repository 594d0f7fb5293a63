-- What the profile is taken from: calls, loops, objects, strings and sorting, for arg[1] rounds.
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end

local function sieve(limit)
  local composite, count = {}, 0
  for i = 2, limit do
    if not composite[i] then
      count = count + 1
      for j = i * 2, limit, i do composite[j] = true end
    end
  end
  return count
end

local Point = {}
Point.__index = Point
function Point.new(x, y) return setmetatable({ x = x, y = y }, Point) end
function Point:moved(dx, dy) return Point.new(self.x + dx, self.y - dy) end
function Point:length() return math.sqrt(self.x * self.x + self.y * self.y) end

local function walk(steps)
  local point, total = Point.new(0.5, 0.5), 0
  for i = 1, steps do
    point = point:moved(i % 3 / 2, i % 5 * 0.25)
    total = total + point:length()
  end
  return total
end

local function words(count)
  local list, seen, seed = {}, {}, 7
  for i = 1, count do
    seed = (seed * 1103515245 + 12345) % 2147483648
    list[#list + 1] = string.char(97 + seed % 26) .. seed // 1000 % 900
  end
  for word in table.concat(list, " "):gmatch("%w+") do seen[word] = (seen[word] or 0) + 1 end
  table.sort(list, function(a, b) return a < b end)
  local total = 0
  for word, uses in pairs(seen) do total = total + #word:sub(2) * uses + word:byte(1) end
  for _, word in ipairs(list) do if word == "a1" then total = total + 1 end end
  return total
end

local function collatz(limit)
  local longest = 0
  for start = 1, limit do
    local n, steps = start, 0
    while n ~= 1 do
      if n & 1 == 0 then n = n >> 1 else n = 3 * n + 1 end
      steps = steps + 1
    end
    if steps > longest then longest = steps end
  end
  return longest
end

for _ = 1, tonumber(arg[1]) do
  fibonacci(27) sieve(300000) walk(100000) words(15000) collatz(10000)
end
