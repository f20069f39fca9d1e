--- The parameters of `hopper` that are decided before the scheduler's: the tile, and who multiplies which part of it.
local geometry = require("loops.hopper.geometry")
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local lora_parameters = require("fusion.lora.parameters")
local memoise = require("lib.memoise")
local multipliers = require("loops.hopper.multipliers")
local output = require("loops.tma.output")
local shape = require("lib.shape")
local stage = require("loops.tma.stage")
local util = require("lib.util")

local LHS_EXTENTS = { 16, 32, 48, 64, 128, 192, 256 }
local RHS_EXTENTS = util.concat({ 8, 16, 24 }, util.range(32, 256, 16))
local FINE_EXTENTS = util.range(8, 256, 8)
local MOST_FINE_TILES = 8
local DEPTHS = { 64, 128, 256 }
local TEAMS = { grids.ALONE, shape.of(2, 1), shape.of(1, 2), shape.of(2, 2), shape.of(4, 1), shape.of(1, 4) }
local INSTRUCTION_REGISTERS = 26 -- that the assembler wants beside a wgmma's sums

--- `swap`: n takes the instruction's 64 rows, which leaves m its finer columns.
---@type Parameter
local swap = {
    name = "swap",
    values = { 0, 1 },
    refuse = function(variant, job)
        local in_columns = multipliers.of(job).lhs_in_registers and variant.swap == 0
        return in_columns and "only the instruction's rows can come from registers" or nil
    end,
}

--- A tile of under 64 rows leaves the tensor cores part idle, which only a narrow GEMM can afford.
---@param tile Shape
---@param swapped boolean
---@param job Job
---@return boolean
local function wastes_rows(tile, swapped, job)
    return (swapped and tile.n or tile.m) < 64 and (swapped and job.estimate.m or job.estimate.n) > 64
end

---@param variant Variant
---@return boolean
local function has_b_in_columns(variant)
    return variant.swap == 0
end

---@param lhs integer
---@param variant Variant
---@param job Job
---@return string? reason
local function refuse_lhs(lhs, variant, job)
    if not util.index_of(LHS_EXTENTS, lhs) then
        return "the tile's m (its n, if swapped) must be 16, 32, 48 or a multiple of 64"
    elseif lhs >= 64 then
        return stage.refuse_extent(lhs, job)
    elseif multipliers.of(job).refuse_few_rows then
        return multipliers.of(job).refuse_few_rows
    elseif not (variant.swap == 1 and job.view.b or job.view.a).k_major then
        return "a tile of under 64 rows needs an input whose rows run along k"
    end
    return nil
end

---@param rhs integer
---@param _ Variant
---@param job Job
---@return string? reason
local function refuse_rhs(rhs, _, job)
    if multipliers.of(job).by_warps and rhs % 16 ~= 0 then
        return "warps that load their own blocks need a multiple of 16 columns"
    elseif job.problem.sum.name == "i32" and rhs > 24 and rhs % 16 ~= 0 then
        return "an i8 instruction has 8, 24 or a multiple of 16 columns"
    end
    return stage.refuse_extent(rhs, job)
end

--- Batch invariance allows no other main loop, and `tma-sync` few narrow tiles, so these must also have the tiles that
--- are wider than the problem.
---@param all integer[]
---@param refuse fun(extent: integer, variant: Variant, job: Job): string?
---@param variant Variant
---@param job Job
---@return integer[]
local function candidate_extents(all, refuse, variant, job)
    local must_serve = job.problem.batch_invariant or not job.target.warpgroup_instruction
    return util.filter(all, function(extent)
        return not (must_serve and refuse(extent, variant, job))
    end)
end

--- Where a few swapped tiles cover m, a multiple of 8 rows can spare much of their padding.
---@param job Job
---@return integer[]
local function fine_row_extents(job)
    return util.filter(grids.snug_widths(FINE_EXTENTS, job.estimate.m), function(rows)
        return rows > 32 and rows % 16 == 8 and job.estimate.m <= MOST_FINE_TILES * rows
    end)
end

---@param variant Variant
---@param job Job
---@return Shape[]
local function suitable_tiles(variant, job)
    local swapped, can_fuse = variant.swap == 1, has_b_in_columns(variant) and lora.can_fuse(job)
    local lhs = candidate_extents(LHS_EXTENTS, refuse_lhs, variant, job)
    local rhs = candidate_extents(RHS_EXTENTS, refuse_rhs, variant, job)
    local ms = grids.snug_widths(swapped and rhs or lhs, job.estimate.m)
    local ns = grids.snug_widths(swapped and lhs or rhs, job.estimate.n)
    if swapped and output.stages_any_rows(job) then
        ms = util.concat(ms, fine_row_extents(job))
    end
    return util.filter(shape.all(ms, ns, DEPTHS), function(each)
        return stage.suits(each, job) and (can_fuse or not wastes_rows(each, swapped, job))
    end)
end

---@type Parameter
local tile = {
    name = "tile",
    values = shape.all(util.range(8, 256, 8), util.range(8, 256, 8), DEPTHS),
    choices = memoise({ "swap" }, suitable_tiles),
    refuse = function(variant, job)
        local lhs, rhs = stage.extents(variant)
        return refuse_lhs(lhs, variant, job) or refuse_rhs(rhs, variant, job)
    end,
}

local fuse = lora_parameters.fuse({
    has_b_in_columns = has_b_in_columns,
    most_columns = RHS_EXTENTS[#RHS_EXTENTS],
    needs_fusing = function(variant, job)
        return wastes_rows(variant.tile, false, job)
    end,
})

--- `schedule`: the consumers share each tile, or take turns so that one writes D while the other multiplies.
---@type Parameter
local schedule = {
    name = "schedule",
    values = { "cooperative", "ping-pong" },
    refuse = function(variant)
        if variant.schedule == "ping-pong" and variant.scheduler.one_tile_each then
            return "ping-pong needs a scheduler that gives a CTA more than one tile"
        end
        return nil
    end,
}

---@type Parameter
local consumers = {
    name = "consumers",
    values = { 1, 2, 3 },
    choices = function(variant, job)
        local lhs, rhs = stage.extents(variant)
        if multipliers.of(job).by_warps then
            return variant.schedule == "cooperative" and { 2, 1 } or {}
        elseif variant.schedule == "ping-pong" then
            return lhs * rhs >= 64 * 128 and variant.scheduler.whole_tiles and { 2 } or {}
        end
        return { lhs <= 64 and 1 or lhs == 192 and 3 or 2 }
    end,
    refuse = function(variant, job)
        local lhs = stage.extents(variant)
        if variant.schedule == "ping-pong" and variant.consumers ~= 2 then
            return "ping-pong takes two consumers"
        end
        local sizes = geometry.of(variant, job)
        if math.max(lhs, 64) % (64 * sizes.cooperating // sizes.column_warps) ~= 0 then
            return "the consumers cannot share the tile's rows equally"
        elseif sizes.multiplier.by_warps and sizes.rhs.extent % (16 * sizes.column_warps) ~= 0 then
            return "the consumers cannot share the tile's columns equally"
        elseif sizes.extra_blocks > 0 and sizes.row_blocks > 1 then
            return "with fuse=1 a consumer can have only 64 rows"
        end
        -- One instruction's sums must also fit in what a thread has before registers are redistributed.
        local at_launch = kernel.register_limit(job, sizes.threads // 32)
        local by_warpgroups = not sizes.multiplier.by_warps
        local too_wide = by_warpgroups and sizes.multiplied_columns // 2 + INSTRUCTION_REGISTERS > at_launch
        if too_wide or sizes.least_registers > sizes.register_limit then
            return "the tile's sums do not fit in registers"
        elseif job.problem.epilogue.is_callers and not sizes.has_room_for_epilogue then
            return "the tile's sums leave too few registers for the epilogue program"
        end
        return nil
    end,
}

--- `transpose`: spare warps transpose each stage of f32, which makes the multiply-adds quicker.
---@type Parameter
local transpose = {
    name = "transpose",
    values = { 1, 0 },
    applies = function(_, job)
        return job.view.instruction.by_lanes == true and job.problem.sum.name == "f32"
    end,
    refuse = function(variant, job)
        local is_odd = variant.transpose == 1 and geometry.of(variant, job).row_blocks % 2 == 1
        return is_odd and "transpose=1 needs a multiple of 32 rows for each warp" or nil
    end,
}

--- `cluster`: CTAs along m and along n that load their common inputs once, by multicast.
---@type Parameter
local cluster = {
    name = "cluster",
    values = TEAMS,
    choices = function(variant, job)
        local size = job.estimate
        local tiles_m, tiles_n = util.ceil_div(size.m, variant.tile.m), util.ceil_div(size.n, variant.tile.n)
        local few_tiles = tiles_m * tiles_n * job.estimate.batch <= job.sms
        return util.filter(TEAMS, function(team)
            local along_m = team.m == 1 or (variant.tile.n >= 32 and (tiles_m % team.m == 0 or tiles_m > 4 * team.m))
            local along_n = team.n == 1 or (variant.tile.m >= 64 and (tiles_n % team.n == 0 or tiles_n > 4 * team.n))
            -- Clusters of four leave SMs idle, which only a GEMM of one wave does anyway.
            return along_m and along_n and (team.m * team.n <= 2 or few_tiles)
        end)
    end,
    refuse = function(variant, job)
        local sizes = geometry.of(variant, job)
        for _, operand in ipairs({ sizes.lhs, sizes.rhs }) do
            if operand.storage.dequantised and operand.sharers > 1 then
                return "packed weights are not multicast"
            elseif operand.box_rows % (8 * operand.sharers) ~= 0 then
                return "each CTA of the cluster must load a multiple of 8 rows"
            end
        end
        return nil
    end,
}

return { swap, tile, fuse, schedule, consumers, transpose, cluster }
