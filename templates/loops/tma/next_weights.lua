--- The recipe's part of loops/tma/next_weights.cu.
local M = {}

M.RUN_BYTES = 2048

-- A kernel cannot end until memory has taken its prefetches. One that dequantises waits less for memory, and so gains
-- less from having its weights in L2.
local BYTES, PACKED_BYTES = 8 << 20, 4 << 20

---@param recipe Recipe
---@param job Job
function M.add_to(recipe, job)
    local wanted = job.view.b.storage.dequantised and PACKED_BYTES or BYTES
    recipe:value("next_runs", "min(next_weights_bytes, %d) // %d", wanted, M.RUN_BYTES)
    recipe:argument("const char *", "next_weights")
    recipe:argument("int64", "next_stride", "next_weights_bytes // (max(next_runs, 1) * 128) * 128")
    recipe:argument("int", "next_runs")
    recipe:argument("int", "sms")
end

return M
