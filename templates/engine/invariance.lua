--- Batch invariance: which variants add a sum's terms in one order, the same for every m.
local parts = require("engine.parts")
local variants = require("engine.variant")

local M = {}

--- Never an unproven one, which would serve only the ranges of m that have been swept.
---@param job Job
---@param scheduler Scheduler
---@return Loop?
local function invariant_loop(job, scheduler)
    local best
    for _, loop in ipairs(parts("loops")) do
        local is_higher = (loop.invariant_rank or 0) > (best and best.invariant_rank or 0)
        if is_higher and not loop.unproven and not loop.refuse(variants.job_of(loop, job), scheduler) then
            best = loop
        end
    end
    return best
end

--- Pieces of k would regroup the terms, and so would another main loop.
---@param job Job
---@param loop Loop
---@param scheduler Scheduler
---@return string? reason
function M.refuse_loop(job, loop, scheduler)
    if not job.problem.batch_invariant then
        return nil
    elseif not scheduler.whole_tiles then
        return "batch invariance needs a scheduler that does not cut up k"
    end
    local only = invariant_loop(job, scheduler)
    if not only then
        return "batch invariance needs a main loop whose sums have one order"
    end
    return loop ~= only and ("batch invariance needs the %s main loop here"):format(only.name) or nil
end

--- For a main loop that sums each step of k by itself, and then adds that to the total.
---@param job Job
---@param tile Shape
---@param depth integer
---@return string? reason
function M.refuse_depth(job, tile, depth)
    local differs = job.problem.batch_invariant and tile.k ~= depth
    return differs and ("batch invariance needs a tile %d deep"):format(depth) or nil
end

return M
