--- The sizes and rates that variants are ranked for. They guide a choice, and no kernel's correctness rests on them.

---@class Estimate
---@field m integer for a grouped GEMM, that of a large group
---@field n integer
---@field k integer as the main loop counts it
---@field batch integer the GEMMs of the batch, or the groups that have rows
---@field multiply_rate number multiply-adds a microsecond of one SM or core, each counted as a step of that k
---@field memory_rate number bytes a microsecond

local M = {}

--- Takes the rows to be routed to the groups at random.
---@param rows integer
---@param groups integer
---@return integer rows of a large group
---@return integer groups that have any
local function spread_over_groups(rows, groups)
    local mean = rows / groups
    local large = math.min(math.ceil(mean + 2 * math.sqrt(mean)), rows)
    return large, math.max(math.floor(groups * (1 - math.exp(-mean)) + 0.5), 1)
end

---@param problem Problem
---@param view View
---@param target Target
---@return number
local function multiply_rate(problem, view, target)
    if view.by_warps then
        return target.wide_rates[view.a.dtype.name] * view.a.dtype.bits / 16
    end
    return problem.sum.name == "f64" and target.multiply_rate / 2 or target.multiply_rate
end

---@param problem Problem
---@param view View
---@param target Target
---@param memory_bytes_per_second integer zero: a typical device's
---@return Estimate
function M.new(problem, view, target, memory_bytes_per_second)
    local m, batch = problem.m, problem.batch
    if problem.groups then
        m, batch = spread_over_groups(m * problem.top_k, problem.groups)
    end
    return {
        m = m,
        n = problem.n,
        k = problem.k_grouped and (view.k + batch - 1) // batch or view.k,
        batch = batch,
        multiply_rate = multiply_rate(problem, view, target),
        memory_rate = memory_bytes_per_second > 0 and memory_bytes_per_second / 1e6 or target.typical.memory_rate,
    }
end

return M
