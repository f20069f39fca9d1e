--- The recipe's part of loops/tma/next_weights.cu.
local M = {}

M.RUN_BYTES = 2048

local MIB = 1 << 20
-- A kernel cannot end until memory has taken its prefetches, which queues so many. A longer one has a longer tail too.
local LEAST_BYTES, MOST_BYTES, OWN_BYTES_FOR_ONE_MORE = 3 * MIB, 8 * MIB, 32

---@param recipe Recipe
---@param job Job
function M.add_to(recipe, job)
    local own = ("n * k // %d"):format(OWN_BYTES_FOR_ONE_MORE / (2 * job.view.b.density))
    local wanted = ("min(%d + %s, %d)"):format(LEAST_BYTES, own, MOST_BYTES)
    recipe:value("next_runs", "min(next_weights_bytes, %s) // %d", wanted, M.RUN_BYTES)
    recipe:argument("const char *", "next_weights")
    recipe:argument("int64", "next_stride", "next_weights_bytes // (max(next_runs, 1) * 128) * 128")
    recipe:argument("int", "next_runs")
    recipe:argument("int", "sms")
end

return M
