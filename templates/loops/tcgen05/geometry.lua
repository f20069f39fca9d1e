--- Where a `tcgen05` variant keeps its sums: in tensor memory, and then in the registers of the epilogue's warps.
local epilogue = require("epilogue.registers")
local fusions = require("gpu.fusions")
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local memoise = require("lib.memoise")
local stage = require("loops.tma.stage")
local tma_registers = require("loops.tma.registers")
local util = require("lib.util")

---@class Tcgen05Shape: TmaShape
---@field accumulators integer in tensor memory: for a tile each, or where sums are promoted, for 128 bytes of k
---@field tensor_columns integer to allocate, for those and the microscales after them
---@field scale_tile_columns integer
---@field loaded_fragments integer by one load from tensor memory
---@field fits_in_registers boolean
---@field registers { producer: integer, consumer: integer }|false how they are redistributed, if they are
---@field threads integer

local M = {}

local TENSOR_COLUMNS, FEWEST_COLUMNS = 512, 32
local SCALE_TILE_COLUMNS = 4
local ADDRESS_BYTES, ACCUMULATOR_BARRIER_BYTES = 16, 16

---@param layout Stage
---@param most integer
---@return integer accumulators
---@return integer columns
local function tensor_memory(layout, most)
    local scale_columns = (layout.lhs.scale_tiles + layout.rhs.scale_tiles) * SCALE_TILE_COLUMNS
    local accumulators = math.min((TENSOR_COLUMNS - scale_columns) // layout.rhs.extent, most)
    local columns = FEWEST_COLUMNS
    while columns < accumulators * layout.rhs.extent + scale_columns do
        columns = 2 * columns
    end
    return accumulators, columns
end

---@param variant Variant
---@param job Job
---@return Tcgen05Shape
local function derive(variant, job)
    local layout = stage.new(variant, job, grids.of(variant, job).team ~= grids.ALONE)
    local rhs, storing_warps = layout.rhs, layout.lhs.extent // 16
    local most = job.view.promotes and 4 or variant.scheduler.one_tile_each and 1 or 2
    local accumulators, tensor_columns = tensor_memory(layout, most)
    local subtile_width = math.min(rhs.extent & -rhs.extent, stage.BOX_WIDTH)
    local loaded_fragments = math.min(subtile_width // 8, job.view.promotes and 4 or 8)

    local factors = rhs.span == 1 and rhs.extent // 4 or rhs.scales
    local promoting = job.view.promotes and 4 * loaded_fragments + factors or 0
    local beside_sums = math.max(promoting, epilogue.registers(job)) + fusions.registers(variant, job)
    local needed = rhs.extent // 2 + beside_sums + tma_registers.SPARE
    local warps = storing_warps + (job.problem.block_scaled and 3 or 2)
    local registers = needed > kernel.register_limit(job, warps) and tma_registers.REDISTRIBUTED[storing_warps // 4]
    local has_room = not layout.paired and 2 * tensor_columns <= TENSOR_COLUMNS
    return util.merge(layout, {
        row_warps = storing_warps,
        column_warps = 1,
        row_blocks = 1,
        column_blocks = rhs.extent // 8,
        storing_warps = storing_warps,
        subtile_width = subtile_width,
        subtiles = rhs.extent // subtile_width,
        own_bytes = accumulators * ACCUMULATOR_BARRIER_BYTES + ADDRESS_BYTES,
        allows_two = has_room and needed <= kernel.register_limit(job, 2 * warps),
        accumulators = accumulators,
        tensor_columns = tensor_columns,
        scale_tile_columns = SCALE_TILE_COLUMNS,
        loaded_fragments = loaded_fragments,
        fits_in_registers = needed <= (registers and registers.consumer or kernel.register_limit(job, warps)),
        registers = registers or false,
        threads = 32 * (registers and 12 or warps), -- only a whole warpgroup can give registers away
    })
end

---@type fun(variant: Variant, job: Job): Tcgen05Shape
M.of = memoise(util.concat(fusions.PARAMETERS, { "scheduler", "swap", "tile", "cluster" }), derive)

return M
