--- The parameters of the TMA pipeline: its stages and its prefetching.
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local memories = require("loops.tma.memory")
local stage = require("loops.tma.stage")
local util = require("lib.util")

local M = {}

local MOST_STAGES = 12
local FEW_ROWS, LEAST_STREAMED_BYTES = 16, 10 << 20
local RESIDENT_BYTES = { plain = 21 << 20, grouped = 4 << 20 } -- of D, in an H100's L2 while B passes through

---@param shape_of fun(variant: Variant, job: Job): TmaShape
---@return Parameter
function M.stages(shape_of)
    return {
        name = "stages",
        values = util.range(2, 24),
        choices = function(variant, job)
            local shape = shape_of(variant, job)
            local load = variant.scheduler.load(variant, grids.of(variant, job))
            local most = math.max(math.min(load.steps_each, MOST_STAGES), 2)
            local full = variant.ctas ~= 2 and memories.deepest_ring(variant, job, shape, 1, most) or 0
            local half = shape.allows_two and memories.deepest_ring(variant, job, shape, 2, most) or 0
            local choices, fewest = {}, job.view.microscales and 2 or math.min(most, 3)
            -- Half of shared memory leaves room for another CTA, or for the next kernel's. One stage short of all of it
            -- leaves room to stage a whole tile of D, where registers cannot hold it.
            local waits = variant.store == "staged" and load.tiles_each > 1 and (variant.hold or 0) < 2
            local roomy = waits and full <= 5 and full - 1 or 0
            for _, count in ipairs({ full, half, roomy }) do
                if count >= fewest and not util.index_of(choices, count) then
                    choices[#choices + 1] = count
                end
            end
            return choices
        end,
        refuse = function(variant, job)
            local bytes = memories.of(variant, job, shape_of(variant, job), variant.stages).shared_bytes
            return bytes > job.target.shared_bytes and "the stages do not fit in shared memory" or nil
        end,
    }
end

--- Whether D is too large to stay in L2. Its lines would then evict those of B that have been fetched but not yet
--- read, by the next step of k or by another row of tiles.
---@param job Job
---@return boolean
local function streams_d(job)
    local problem, size = job.problem, job.estimate
    local rows = problem.groups and problem.m * problem.top_k or size.m * size.batch
    local bytes = rows * size.n * problem.d.dtype.bytes
    return bytes > (problem.groups and RESIDENT_BYTES.grouped or RESIDENT_BYTES.plain)
end

--- `evict`: an input that L2 should evict first, because nothing will read it again.
---@type Parameter
M.evict = {
    name = "evict",
    values = { "none", "a", "b" },
    refinement = true,
    choices = function(variant, job)
        local grid = grids.of(variant, job)
        local reads_a_once = grid.tiles_n == 1 or (variant.band == 1 and grid.tiles <= grid.slots)
        if reads_a_once and grid.tiles_m > 1 and job.estimate.m > job.estimate.n then
            return { "a", "b", "none" }
        end
        local reads_b_once = grid.tiles_m <= variant.band or grid.tiles <= grid.slots
        return reads_b_once and not streams_d(job) and { "b", "none" } or { "none", "b" }
    end,
}

--- Whether to load as much of B as possible, as early as possible. Back to back that has gained 4 to 7%. Behind another
--- kernel A's first load waits for it all, which costs more than that unless A is slight and B large.
---@param job Job
---@return boolean
local function loads_far_ahead(job)
    local size, b = job.estimate, job.view.b
    local streams_b = stage.early_input(job) == b and size.n * size.k * 2 >= LEAST_STREAMED_BYTES
    return streams_b and size.m <= FEW_ROWS and not (b.storage.dequantised or job.problem.lora)
end

---@type Parameter
M.overlap = util.merge(kernel.overlap, {
    choices = function(_, job)
        return loads_far_ahead(job) and { "early", "late", "off" } or kernel.overlap.values
    end,
})

--- `prefetch`: the stages of a constant input that are loaded before the previous kernel has ended. The other input's
--- first load waits behind them all.
---@type Parameter
M.prefetch = {
    name = "prefetch",
    values = util.range(0, 24),
    refinement = true,
    applies = function(variant, job)
        return variant.overlap ~= "off" and not lora.runs_beside(variant) and stage.early_input(job) ~= nil
    end,
    choices = function(variant, job)
        local early = stage.early_input(job) --[[@as InputView]]
        local stage_bytes = variant.tile[early.axis] * variant.tile.k * 2 * early.density
        local few = math.min(math.ceil(kernel.BYTES_IN_FLIGHT / stage_bytes), variant.stages)
        local all, half = variant.stages, math.max((variant.stages + 1) // 2, few)
        return util.distinct(loads_far_ahead(job) and { all, half, few } or { few, half, all, 0 })
    end,
    refuse = function(variant)
        return variant.prefetch > variant.stages and "prefetch cannot be more than stages" or nil
    end,
}

---@param job Job
---@return boolean
function M.is_warmable(job)
    return stage.early_input(job) == job.view.b and job.view.b.k_major and not job.view.b.storage.dequantised
end

--- `warm`: whether idle threads start B on its way to L2 while TMA gets ready.
---@type Parameter
M.warm = {
    name = "warm",
    values = { 1, 0 },
    refinement = true,
    applies = function(_, job)
        return M.is_warmable(job) or (stage.early_input(job) == job.view.b and job.view.b.storage.dequantised)
    end,
    choices = function(variant, job)
        return M.is_warmable(job) and job.estimate.m <= 2 * variant.tile.m and { 1, 0 } or { 0, 1 }
    end,
}

return M
