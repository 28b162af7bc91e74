local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end

local case, n = io.read("n", "n")
local sum, kept = 0, {}
if case == 1 then
  for _ = 1, n do sum = sum + io.read("n") end
elseif case == 2 then
  sum = depth(n)
elseif case == 3 then
  for i = 1, n do kept[i] = 1 end
  sum = #kept
elseif case == 4 then
  error("on purpose")
elseif case == 6 then
  for i = 1, n do kept[i] = ("12345678"):rep(1000000) end
end
while case == 5 do end
while case == 7 do print(("x"):rep(n)) end
print(sum)
