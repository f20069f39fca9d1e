--- The recipe's part of loops/tma/next_weights.cu.
local M = {}

M.RUN_BYTES = 2048

local MOST_BYTES = 6 << 20 -- more has measured slower: a kernel cannot end until memory has taken its prefetches

---@param recipe Recipe
function M.add_to(recipe)
    recipe:value("next_runs", "min(next_weights_bytes, %d) // %d", MOST_BYTES, M.RUN_BYTES)
    recipe:argument("const char *", "next_weights")
    recipe:argument("int64", "next_stride", "next_weights_bytes // (max(next_runs, 1) * 128) * 128")
    recipe:argument("int", "next_runs")
end

return M
