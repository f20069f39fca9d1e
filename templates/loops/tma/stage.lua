--- One stage of the TMA pipeline: where each input's tile and scales lie in it.
local grids = require("gpu.grid")
local lora = require("fusion.lora")
local scale_tile = require("formats.microscales.tiles").TILE
local util = require("lib.util")

--- An input as a matrix instruction sees it. In a stage it is `boxes` columns of 64 elements (128 bytes), each
--- `box_rows` deep.
---@class StageOperand: InputView
---@field extent integer along m or n
---@field halved boolean each CTA of a pair holds half of that
---@field sharers integer the CTAs of the team that read the same tile; each loads a slice of every box for all
---@field trimmed boolean what lies beyond the matrix along m or n is left out of its copies
---@field boxes integer
---@field box_rows integer
---@field appended integer the rows of a fused adapter's `down` that follow those in each box
---@field box integer[] what one copy moves
---@field bytes integer
---@field group_bytes integer of the scales and zero points of packed weights
---@field span integer the channels that share one of a stage's scales of blocks
---@field scales integer how many of those it has for each box along k
---@field scale_tiles integer of microscales

---@class Stage
---@field lhs StageOperand along the instruction's rows
---@field rhs StageOperand
---@field swapped boolean
---@field paired boolean the team is two CTAs that multiply as one, and the first one's barrier counts both's bytes
---@field loaded_bytes integer that TMA brings to it
---@field stage_bytes integer
---@field scale_pitch integer the bytes for one box's scales of blocks, such that four boxes' lie in different banks
---@field scale_tiles_deep integer of microscales, along k

local M = {}

M.BOX_WIDTH = 64
M.ROW_BYTES = 128

---@param variant Variant
---@return integer lhs the tile's extent along the instruction's rows
---@return integer rhs
function M.extents(variant)
    if variant.swap == 1 then
        return variant.tile.n, variant.tile.m
    end
    return variant.tile.m, variant.tile.n
end

---@param variant Variant
---@param job Job
---@return integer
local function scale_tiles_deep(variant, job)
    local microscales = job.view.microscales
    if not microscales then
        return 0
    end
    local scales = variant.tile.k * 16 // job.view.a.dtype.bits // microscales.block
    return scales // scale_tile.blocks
end

---@param input InputView
---@param variant Variant
---@param job Job
---@param paired boolean
---@return StageOperand
local function operand_of(input, variant, job, paired)
    local team = grids.of(variant, job).team
    local readers = input.axis == "m" and team.n or team.m
    local operand = util.merge(input)
    operand.extent = variant.tile[input.axis]
    operand.halved, operand.sharers = paired and readers == 2, paired and 1 or readers
    -- A group's tiles start at any row, so no one box would fit the last.
    operand.trimmed = not (paired or input.storage.dequantised or (input.axis == "m" and job.problem.groups))
    local held = operand.halved and operand.extent // 2 or operand.extent
    operand.boxes = util.ceil_div(input.k_major and variant.tile.k or held, M.BOX_WIDTH)
    operand.box_rows = input.k_major and held or variant.tile.k
    operand.box = { M.BOX_WIDTH, operand.box_rows // operand.sharers }
    operand.appended = input.name == "b" and lora.extra_columns(variant, job) or 0
    operand.bytes = operand.boxes * (operand.box_rows + operand.appended) * M.ROW_BYTES
    operand.group_bytes, operand.span, operand.scales = 0, operand.extent, 0
    operand.scale_tiles = operand.extent // scale_tile.channels * scale_tiles_deep(variant, job)
    if input.storage.dequantised then
        operand.bytes, operand.group_bytes = input.storage.tile_bytes(operand.extent, variant.tile.k)
    elseif input.scale and input.scale.block_channels then
        -- Tiles start on multiples of their extent, so no block ends inside a span.
        operand.span = math.min(operand.extent & -operand.extent, input.scale.block_channels)
        operand.scales = operand.extent // operand.span
    end
    return operand
end

---@param variant Variant
---@param job Job
---@param paired boolean
---@return Stage
function M.new(variant, job, paired)
    local swapped = variant.swap == 1
    local lhs = operand_of(swapped and job.view.b or job.view.a, variant, job, paired)
    local rhs = operand_of(swapped and job.view.a or job.view.b, variant, job, paired)
    local scale_bytes = lhs.group_bytes + (lhs.scale_tiles + rhs.scale_tiles) * scale_tile.bytes
    local loaded_bytes = lhs.bytes + rhs.bytes + scale_bytes
    return {
        lhs = lhs,
        rhs = rhs,
        swapped = swapped,
        paired = paired,
        loaded_bytes = loaded_bytes,
        stage_bytes = util.round_up(loaded_bytes, 1024),
        scale_pitch = job.problem.block_scaled and util.round_up(lhs.scales + rhs.scales - 8, 32) * 4 + 32 or 0,
        scale_tiles_deep = scale_tiles_deep(variant, job),
    }
end

--- The input that may be loaded before the previous kernel has ended. A realigned one is written by that kernel.
---@param job Job
---@return InputView?
function M.early_input(job)
    for _, input in ipairs({ job.view.b, job.view.a }) do
        if input.constant and input.alignment == 16 then
            return input
        end
    end
    return nil
end

--- Whether a tile wastes little on padding, and gives the SMs a sensible number of tiles.
---@param tile Shape
---@param job Job
---@return boolean
function M.suits(tile, job)
    local size = job.estimate
    local tiles = util.ceil_div(size.m, tile.m) * util.ceil_div(size.n, tile.n) * size.batch
    local area = tile.m * tile.n
    local largest_area = math.min(size.m, 256) * math.min(size.n, 256)
    local too_small = tiles > 2 * job.sms and area * 4 <= math.min(largest_area, 128 * 256) - 1
    local too_large = tiles * math.max(size.k // 512, 1) * 2 < job.sms and area > 64 * 64
    local stage_bytes = (tile.m + tile.n * job.view.b.density) * tile.k * 2
    -- Dequantising leaves few issue slots for the work between steps, so it gains from long ones.
    local most_bytes = (tile.k == 64 or job.view.b.storage.dequantised) and 64 * 1024 or 48 * 1024
    local right_depth = stage_bytes <= most_bytes and (tile.k == 64 or tile.k * 2 <= size.k)
    local too_shallow = stage_bytes < 12 * 1024 and tile.k < 256 and tile.k * 4 <= size.k
    -- With microscales there are few tiles to choose from, and none is small.
    return right_depth and (job.view.microscales ~= false or not (too_small or too_large or too_shallow))
end

---@param extent integer of a tile, along m or n
---@param job Job
---@return string? reason
function M.refuse_extent(extent, job)
    local splits_scales = job.view.microscales and extent % scale_tile.channels ~= 0
    return splits_scales and "microscales come in tiles of 128 rows or columns" or nil
end

return M
