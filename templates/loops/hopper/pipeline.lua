--- The parameters of `hopper` that are decided after the scheduler's: its stages, its stores and its prefetching.
local epilogue = require("epilogue.registers")
local geometry = require("loops.hopper.geometry")
local kernel = require("gpu.kernel")
local lora_parameters = require("fusion.lora.parameters")
local multipliers = require("loops.hopper.multipliers")
local output = require("loops.tma.output")
local realign = require("loops.tma.realign")
local reductions = require("gpu.reduction")
local tma = require("loops.tma.parameters")
local util = require("lib.util")

local MOST_STAGGERED_STEPS = 3

local store = output.parameter(function(job)
    return not multipliers.of(job).by_warps
end)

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
        -- A preloaded input is still held while partial sums are added.
        local adding = epilogue.preloadable(job) and reductions.of(variant).registers or 0
        local for_partials = adding * 4 // sizes.subtile_width
        local most = variant.ctas == 2 and 0 or sizes.most_held - for_partials
        return most > 0 and { most, 0 } or { 0 }
    end,
    refuse = function(variant, job)
        return variant.hold > geometry.of(variant, job).most_held and "there are no registers to hold so much" or nil
    end,
}

--- `stagger`: the last steps of a tile that the first consumer multiplies before the second does.
---@type Parameter
local stagger = {
    name = "stagger",
    values = util.range(0, 23),
    refinement = true,
    applies = function(variant, job)
        local is_shared = variant.schedule == "cooperative" and variant.consumers == 2
        local multiplier = multipliers.of(job) -- one with other work needs the other consumer to cover for it
        return is_shared and not (variant.split or multiplier.by_warps or multiplier.other_work)
    end,
    choices = function(variant, job)
        local steps, sizes = math.min(variant.stages - 1, MOST_STAGGERED_STEPS), geometry.of(variant, job)
        -- It pays where one consumer can keep the tensor cores busy alone, and has no input to preload meanwhile.
        local is_enough = sizes.multiplied_columns >= 128
        return is_enough and epilogue.matrix_inputs(job) == 0 and { steps, 0 } or { 0, steps }
    end,
    refuse = function(variant)
        return variant.stagger >= variant.stages and "stagger must be less than stages" or nil
    end,
}

local shrink = lora_parameters.shrink(function(job)
    return #realign.inputs(job) == 0
end)

local stages = tma.stages(geometry.of)
local expand = lora_parameters.expand
local ahead = lora_parameters.ahead(tma.is_warmable)

return util.concat(
    { store, hold, stages, stagger, kernel.band, tma.evict, tma.overlap },
    { shrink, expand, ahead, tma.prefetch, tma.warm }
)
