-- What is timed: other programs than the training's, for arg[1] rounds.
local function queens(size)
  local columns, solutions = {}, 0
  local function is_free(row, column)
    for earlier = 1, row - 1 do
      local taken = columns[earlier]
      if taken == column or taken - earlier == column - row or taken + earlier == column + row then
        return false
      end
    end
    return true
  end
  local function place(row)
    if row > size then solutions = solutions + 1 return end
    for column = 1, size do
      if is_free(row, column) then columns[row] = column place(row + 1) end
    end
  end
  place(1)
  return solutions
end

local function tree(depth)
  return depth == 0 and {} or { left = tree(depth - 1), right = tree(depth - 1) }
end
local function nodes(root) return root.left and 1 + nodes(root.left) + nodes(root.right) or 1 end

local function edit_distance(a, b)
  local above = {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
    end
    above = row
  end
  return above[#b]
end

local function mandelbrot(size)
  local inside = 0
  for y = 1, size do
    for x = 1, size do
      local re, im, steps = 0.0, 0.0, 0
      while steps < 50 and re * re + im * im < 4.0 do
        re, im, steps = re * re - im * im + 3 * x / size - 2, 2 * re * im + 2 * y / size - 1, steps + 1
      end
      inside = inside + steps // 50
    end
  end
  return inside
end

local function compress(text)
  local codes, next_code, prefix, output = {}, 256, "", {}
  for i = 1, #text do
    local letter = text:sub(i, i)
    if prefix == "" or codes[prefix .. letter] then
      prefix = prefix .. letter
    else
      output[#output + 1] = codes[prefix] or prefix:byte()
      codes[prefix .. letter], next_code, prefix = next_code, next_code + 1, letter
    end
  end
  return #output
end

local source = assert(io.open(arg[0])):read("a")
for _ = 1, tonumber(arg[1]) do
  print(queens(9), nodes(tree(16)), edit_distance(source:sub(1, 400), source:sub(401, 800)),
        mandelbrot(160), compress(source:rep(60)))
end
