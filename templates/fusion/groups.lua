--- Grouped (MoE) GEMM, as main loops see it. groups/scheduler.cu places any scheduler's tiles in the groups.

---@class GroupsFusion: Fusion
local M = { name = "groups" }

--- That finding a tile's group takes.
---@type table<InputPath, integer>
local CURSOR_REGISTERS = { registers = 12, shared = 8, tma = 8 }

--- Groups have a B each, as a batch does.
---@param recipe Recipe
---@param job Job
function M.add_operands(recipe, job)
    recipe:value("batch", "%d", job.problem.groups)
    recipe:argument("int", "group_count", job.problem.groups)
    recipe:argument("const int *", "group_ends")
end

function M.registers(variant, job)
    return (job.problem.groups or job.problem.k_grouped) and CURSOR_REGISTERS[variant.loop.input_path] or 0
end

---@param job Job
---@param scheduler Scheduler
---@return string? reason
function M.refuse_scheduler(job, scheduler)
    local cuts_stretches = job.problem.k_grouped and not scheduler.whole_tiles
    return cuts_stretches and "groups along k need a scheduler of whole tiles" or nil
end

--- Whether a tile of A may start at any element of a stored row, even of a copy whose rows are aligned.
---@param job Job
---@return boolean
function M.misalign_tiles(job)
    return job.problem.groups ~= false and not job.view.a.k_major
end

return M
