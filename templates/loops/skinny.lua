--- The `skinny` main loop, for small m: a multistage loop in which B takes the instruction's rows, so that little of
--- a product is wasted. Each warp takes up to 64 columns and 64 of the tile's k, and so no two read the same weights.
local family = require("loops.multistage.family")
local geometry = require("loops.multistage.geometry")
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local lora_parameters = require("fusion.lora.parameters")
local shape = require("lib.shape")
local util = require("lib.util")

local TILE_MS, TILE_NS, TILE_KS = { 8, 16, 32, 64 }, { 16, 32, 64, 128, 256 }, { 64, 128, 256, 512, 1024 }
local STORED_NS, STORED_KS = { 48 }, { 2048 } -- that winners from 0.1.0 may have
local WARP_SIDE = 64

---@param tile Shape
---@return integer
local function warps_of(tile)
    return util.ceil_div(tile.n, WARP_SIDE) * tile.k // WARP_SIDE
end

---@type Parameter
local tile = {
    name = "tile",
    values = shape.all(TILE_MS, util.concat(TILE_NS, STORED_NS), util.concat(TILE_KS, STORED_KS)),
    choices = function(_, job)
        local whole = util.filter(TILE_MS, function(m)
            return m >= job.view.instruction.n
        end)
        local snug = grids.snug_widths(whole, job.estimate.m)
        local all = shape.all({ snug[#snug] }, grids.snug_widths(TILE_NS, job.estimate.n), TILE_KS)
        local suits = job.estimate.m <= 64 and job.view.b.alignment == 16 -- or only one step of B would be in flight
        return util.filter(suits and all or {}, function(each)
            return warps_of(each) == 4 or (warps_of(each) == 8 and each.k <= job.view.k)
        end)
    end,
    refuse = function(variant, job)
        if warps_of(variant.tile) < 4 or warps_of(variant.tile) > 16 then
            return "the tile must have 4 to 16 warps, one for each 64 of its n and 64 of its k"
        elseif not util.index_of(TILE_NS, variant.tile.n) then
            return "the tile's n must be a power of two"
        elseif variant.tile.m < job.view.instruction.n then
            return "the tile is narrower than the instruction"
        end
        return geometry.refuse(variant, job, 1)
    end,
}

--- `depth`: the steps of k that are in flight.
---@type Parameter
local depth = {
    name = "depth",
    values = util.range(1, 7),
    choices = function(variant, job)
        local steps = variant.scheduler.load(variant, grids.of(variant, job)).steps_each
        return util.filter(family.depths(variant, job, { 3, 5, 7, 2, 1 }), function(count)
            return count <= steps
        end)
    end,
    refuse = function(variant, job)
        return geometry.refuse(variant, job, variant.depth)
    end,
}

local prefetch = kernel.prefetch(function(job)
    return job.view.b.constant
end)

return family.loop({
    name = "skinny",
    can_prefetch = true,
    shape = { tile },
    pipeline = { depth, kernel.band, kernel.overlap, lora_parameters.expand, prefetch },
    refuse = function(job)
        if not job.view.instruction then
            return "skinny needs a GPU"
        end
        return job.view.instruction.by_lanes and "skinny needs a matrix instruction" or nil
    end,
    warp_counts = function(variant)
        local n_warps = util.ceil_div(variant.tile.n, WARP_SIDE)
        return { swapped = true, lhs_warps = n_warps, rhs_warps = 1, k_warps = variant.tile.k // WARP_SIDE }
    end,
    steps_in_flight = function(variant)
        return variant.depth
    end,
})
