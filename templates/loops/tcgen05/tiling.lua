--- The parameters of `tcgen05` that are decided before the scheduler's: the tile, and whether CTAs work in pairs.
local geometry = require("loops.tcgen05.geometry")
local grids = require("gpu.grid")
local memoise = require("lib.memoise")
local shape = require("lib.shape")
local stage = require("loops.tma.stage")
local util = require("lib.util")

local LHS_EXTENTS = { 64, 128 }
local RHS_EXTENTS = util.range(16, 256, 16)
local DEPTHS = { 64, 128, 256 }
local PAIRS = { [0] = shape.of(2, 1), [1] = shape.of(1, 2) } -- by `swap`

--- `swap`: n takes the lanes of tensor memory, which leaves m its finer columns.
---@type Parameter
local swap = { name = "swap", values = { 0, 1 } }

--- Of the columns that one CTA holds.
---@param columns integer
---@param variant Variant
---@param job Job
---@return string? reason
local function refuse_columns(columns, variant, job)
    if columns % 16 ~= 0 then
        return "each CTA must hold a multiple of 16 columns"
    elseif columns % stage.BOX_WIDTH ~= 0 and not (variant.swap == 1 and job.view.a or job.view.b).k_major then
        return "each CTA must hold a multiple of 64 columns of an input whose rows do not run along k"
    end
    return nil
end

---@param variant Variant
---@param job Job
---@return Shape[]
local function suitable_tiles(variant, job)
    local lhs = util.filter(LHS_EXTENTS, function(rows)
        return not stage.refuse_extent(rows, job)
    end)
    local rhs = util.filter(RHS_EXTENTS, function(columns)
        return not (stage.refuse_extent(columns, job) or refuse_columns(columns, variant, job))
    end)
    local ms = grids.snug_widths(variant.swap == 1 and rhs or lhs, job.estimate.m)
    local ns = grids.snug_widths(variant.swap == 1 and lhs or rhs, job.estimate.n)
    return util.filter(shape.all(ms, ns, DEPTHS), function(each)
        return stage.suits(each, job)
    end)
end

---@type Parameter
local tile = {
    name = "tile",
    values = shape.all(RHS_EXTENTS, RHS_EXTENTS, DEPTHS),
    choices = memoise({ "swap" }, suitable_tiles),
    refuse = function(variant, job)
        local lhs, rhs = stage.extents(variant)
        if not util.index_of(LHS_EXTENTS, lhs) then
            return "the tile's m (its n, if swapped) must be 64 or 128"
        end
        return stage.refuse_extent(lhs, job) or stage.refuse_extent(rhs, job) or refuse_columns(rhs, variant, job)
    end,
}

---@param variant Variant
---@param job Job
---@return string? reason
local function refuse_pair(variant, job)
    local lhs, rhs = stage.extents(variant)
    if variant.cluster ~= PAIRS[variant.swap] or lhs ~= 128 then
        return "a pair lies along m (along n, if swapped), with 128 rows in each CTA"
    elseif job.problem.block_scaled then
        return "the scales of blocks arrive at a barrier that only the first CTA of a pair has"
    end
    return refuse_columns(rhs // 2, variant, job)
end

--- `cluster`: a pair of CTAs multiplies their tiles as one, and each loads half of the input that they share.
---@type Parameter
local cluster = {
    name = "cluster",
    values = { grids.ALONE, PAIRS[0], PAIRS[1] },
    choices = function(variant, job)
        local tiles = util.ceil_div(variant.swap == 1 and job.estimate.n or job.estimate.m, 128)
        return (tiles % 2 == 0 or tiles > 8) and { grids.ALONE, PAIRS[variant.swap] } or { grids.ALONE }
    end,
    refuse = function(variant, job)
        local reason = variant.cluster ~= grids.ALONE and refuse_pair(variant, job)
        if not reason and not geometry.of(variant, job).fits_in_registers then
            return "the tile's sums leave too few registers for the epilogue"
        end
        return reason or nil
    end,
}

return { swap, tile, cluster }
