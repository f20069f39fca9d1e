--- The parameters of `hopper` that are decided after the scheduler's: its stages, its stores and its prefetching.
local geometry = require("loops.hopper.geometry")
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local lora_parameters = require("fusion.lora.parameters")
local prepare = require("formats.prepare")
local realign = require("loops.hopper.realign")
local reductions = require("gpu.reduction")
local util = require("lib.util")

local MOST_STAGES = 12

---@param variant Variant
---@param job Job
---@return boolean
local function can_stage(variant, job)
    local _, rhs = geometry.extents(variant)
    local folds = not job.problem.gated or (variant.swap == 0 and rhs % 32 == 0)
    return job.problem.d.dtype.bytes == 2 and rhs % 16 == 0 and folds and not job.view.by_warps
end

--- `store`: D goes through shared memory, or straight from registers.
---@type Parameter
local store = {
    name = "store",
    values = { "staged", "direct" },
    refinement = true,
    choices = function(variant, job)
        local _, rhs = geometry.extents(variant)
        if not can_stage(variant, job) then
            return { "direct" }
        end
        return rhs <= 32 and { "direct", "staged" } or rhs <= 64 and { "staged", "direct" } or { "staged" }
    end,
    refuse = function(variant, job)
        if variant.store == "staged" and not can_stage(variant, job) then
            return "store=staged needs wgmma, a 16-bit D and a multiple of 16 columns; if gated, of 32 and swap=0"
        end
        return nil
    end,
}

--- `hold`: the subtiles of D that wait in registers, so that the next tile's MMAs start without waiting for them.
---@type Parameter
local hold = {
    name = "hold",
    values = util.range(0, 32),
    refinement = true,
    applies = function(variant)
        return variant.store == "staged" and variant.schedule == "cooperative" and not variant.scheduler.one_tile_each
    end,
    choices = function(variant, job)
        local sizes = geometry.of(variant, job)
        local for_partials = (reductions.of(variant).registers or 0) * 4 // sizes.subtile_width
        local most = variant.ctas == 2 and 0 or sizes.most_held - for_partials
        return most > 0 and { most, 0 } or { 0 }
    end,
    refuse = function(variant, job)
        return variant.hold > geometry.of(variant, job).most_held and "there are no registers to hold so much" or nil
    end,
}

---@type Parameter
local stages = {
    name = "stages",
    values = util.range(2, 24),
    choices = function(variant, job)
        local load = variant.scheduler.load(variant, grids.of(variant, job))
        local most = math.max(math.min(load.steps_each, MOST_STAGES), 2)
        local full = variant.ctas ~= 2 and geometry.deepest_ring(variant, job, 1, most) or 0
        local two_fit = geometry.of(variant, job).two_fit_in_registers
        local half = two_fit and geometry.deepest_ring(variant, job, 2, most) or 0
        local choices = {}
        -- Half of shared memory leaves room for another CTA, or for the next kernel's. One stage short of all of it
        -- leaves room to stage a whole tile of D, where registers cannot hold it.
        local waits = variant.store == "staged" and load.tiles_each > 1 and (variant.hold or 0) < 2
        local roomy = waits and full <= 5 and full - 1 or 0
        for _, count in ipairs({ full, half, roomy }) do
            if count >= math.min(most, 3) and not util.index_of(choices, count) then
                choices[#choices + 1] = count
            end
        end
        return choices
    end,
    refuse = function(variant, job)
        if geometry.shared_memory(variant, job, variant.stages).shared_bytes > job.target.shared_bytes then
            return "the stages do not fit in shared memory"
        end
        return nil
    end,
}

--- `evict`: an input that L2 should evict first, because nothing will read it again.
---@type Parameter
local evict = {
    name = "evict",
    values = { "none", "a", "b" },
    refinement = true,
    choices = function(variant, job)
        local grid = grids.of(variant, job)
        if grid.tiles_n == 1 and grid.tiles_m > 1 and job.estimate.m > job.estimate.n then
            return { "a", "b", "none" }
        end
        return (grid.tiles_m <= variant.band or grid.tiles <= grid.slots) and { "b", "none" } or { "none", "b" }
    end,
}

--- `prefetch`: the stages of a constant input that are loaded before the previous kernel has ended. The other input's
--- first load waits behind them all.
---@type Parameter
local prefetch = {
    name = "prefetch",
    values = util.range(0, 24),
    refinement = true,
    applies = function(variant, job)
        return variant.overlap ~= "off" and not lora.runs_beside(variant) and geometry.early_input(job) ~= nil
    end,
    choices = function(variant, job)
        local early = geometry.early_input(job) --[[@as InputView]]
        local stage_bytes = variant.tile[early.axis] * variant.tile.k * 2 * early.density
        local few = math.min(math.ceil(kernel.BYTES_IN_FLIGHT / stage_bytes), variant.stages)
        return few < variant.stages and { few, variant.stages, 0 } or { few, 0 }
    end,
    refuse = function(variant)
        return variant.prefetch > variant.stages and "prefetch cannot be more than stages" or nil
    end,
}

---@param job Job
---@return boolean
local function is_warmable(job)
    return geometry.early_input(job) == job.view.b and job.view.b.k_major and not job.view.b.storage.dequantised
end

local shrink = lora_parameters.shrink(function(job)
    return #prepare.inputs(job) + #realign.inputs(job) == 0
end)

local expand = lora_parameters.expand
local ahead = lora_parameters.ahead(is_warmable)

--- `warm`: whether idle threads start B on its way to L2 while TMA gets ready.
---@type Parameter
local warm = {
    name = "warm",
    values = { 1, 0 },
    refinement = true,
    applies = function(_, job)
        return is_warmable(job)
    end,
    choices = function(variant, job)
        return job.estimate.m <= 2 * variant.tile.m and { 1, 0 } or { 0, 1 }
    end,
}

return { store, hold, stages, kernel.band, evict, kernel.overlap, shrink, expand, ahead, prefetch, warm }
