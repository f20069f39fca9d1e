--- The `tiled` main loop: a multistage loop whose warps each take a rectangle of the tile.
--- It takes any layout and alignment, and needs no scratch.
local family = require("loops.multistage.family")
local geometry = require("loops.multistage.geometry")
local grids = require("gpu.grid")
local invariance = require("engine.invariance")
local kernel = require("gpu.kernel")
local lora_parameters = require("fusion.lora.parameters")
local shape = require("lib.shape")
local util = require("lib.util")

local SIDES, DEPTHS = { 32, 64, 128, 256 }, { 32, 64 }

---@type Parameter
local tile = {
    name = "tile",
    values = shape.all(SIDES, SIDES, DEPTHS),
    choices = function(_, job)
        local ms, ns = grids.snug_widths(SIDES, job.estimate.m), grids.snug_widths(SIDES, job.estimate.n)
        return util.filter(shape.all(ms, ns, DEPTHS), function(each)
            local lopsided = math.max(each.m, each.n) > 4 * math.min(each.m, each.n)
            return not lopsided and (each.k == 64 or each.m * each.n >= 128 * 128)
        end)
    end,
    refuse = function(variant, job)
        local view = job.view
        if variant.tile.k < 64 and (view.instruction.rows_at_once or view.instruction.k > variant.tile.k) then
            return "this type's instruction needs a tile 64 deep"
        elseif variant.tile.k < 64 and view.b.storage.dequantised then
            return "packed weights need a tile 64 deep"
        end
        return view.promotes and invariance.refuse_depth(job, variant.tile, 64) or nil
    end,
}

--- `warps`: along m and along n.
---@type Parameter
local warps = {
    name = "warps",
    values = { shape.of(2, 2), shape.of(1, 4), shape.of(4, 1), shape.of(2, 4), shape.of(4, 2), shape.of(1, 8) },
    choices = function(variant, job)
        local m, n = variant.tile.m, variant.tile.n
        local four = m == n and shape.of(2, 2) or m > n and shape.of(4, 1) or shape.of(1, 4)
        local eight = m > n and shape.of(4, 2) or shape.of(2, 4)
        local all = { shape.of(2, 2), four, m * n >= 128 * 128 and eight or four }
        if job.view.b.storage.dequantised then -- each warp along m dequantises the same weights
            all = util.concat(all, { shape.of(1, 4), m * n > 128 * 128 and shape.of(1, 8) or four })
        end
        return util.distinct(all)
    end,
    refuse = function(variant, job)
        if variant.tile.m < 16 * variant.warps.m or variant.tile.n < 16 * variant.warps.n then
            return "each warp needs at least 16 x 16 of the tile"
        end
        return geometry.refuse(variant, job, 1)
    end,
}

--- `stages`: the steps of k that a CTA holds, in shared memory or on their way there.
---@type Parameter
local stages = {
    name = "stages",
    values = util.range(2, 6),
    choices = function(variant, job)
        local counts, is_second_best = {}, job.target.warpgroup_instruction ~= nil
        for index, in_flight in ipairs(family.depths(variant, job, is_second_best and { 2 } or { 2, 3, 4, 1 })) do
            counts[index] = in_flight + 1
        end
        return counts
    end,
    refuse = function(variant, job)
        return geometry.refuse(variant, job, variant.stages - 1)
    end,
}

return family.loop({
    name = "tiled",
    invariant_rank = 1,
    reads_any_alignment = true,
    shape = { tile, warps },
    pipeline = { stages, kernel.band, kernel.overlap, lora_parameters.expand },
    refuse = function(job)
        return not job.view.instruction and "tiled needs a GPU" or nil
    end,
    warp_counts = function(variant)
        return { swapped = false, lhs_warps = variant.warps.m, rhs_warps = variant.warps.n, k_warps = 1 }
    end,
    steps_in_flight = function(variant)
        return variant.stages - 1
    end,
})
