--- Where a `hopper` variant keeps its sums: its warps and their registers.
local epilogue = require("epilogue.registers")
local fusions = require("gpu.fusions")
local kernel = require("gpu.kernel")
local memoise = require("lib.memoise")
local multipliers = require("loops.hopper.multipliers")
local stage = require("loops.tma.stage")
local tma_registers = require("loops.tma.registers")
local util = require("lib.util")

---@class HopperShape: TmaShape
---@field cooperating integer the warpgroups that share a tile
---@field multiplied_columns integer by one instruction
---@field multiplier Multiplier
---@field batch_depth integer the steps of packed weights that are dequantised at a time
---@field partial_sums integer the sets of them that are promoted in turn
---@field least_registers integer that a consumer cannot do without
---@field has_room_for_epilogue boolean
---@field most_held integer the subtiles for which there are registers to spare
---@field clears_sums boolean before each tile, which frees their registers for its epilogue
---@field register_limit integer
---@field registers { producer: integer, consumer: integer }|false how they are redistributed, if they are
---@field threads integer

local M = {}

local SHARED_CODEBOOK_BYTES = 256 * 32 * 4 -- a pair of values for each byte and lane
local BARRIERS_BYTES = 24 * 8 -- one for each stage of the deepest ring
local FOR_TRANSPOSING = { [2] = { producer = 72, consumer = 216 } }

--- Deep batches of packed weights wait less often. Beside more sums they pay only if another consumer multiplies
--- meanwhile, and if their registers do not keep a second CTA off the SM.
---@param rhs StageOperand
---@param cooperating integer
---@return integer
local function deepest_batch(rhs, cooperating)
    return (rhs.extent <= 64 or (cooperating == 2 and rhs.extent > 80 and rhs.extent <= 160)) and 64 or 32
end

--- Few subtiles are quickest. An odd multiple of 8 is staged only as rows of D, of which TMA takes any number.
---@param extent integer
---@return integer
local function subtile_width_of(extent)
    return extent % 16 == 8 and extent or math.min(extent & -extent, stage.BOX_WIDTH)
end

---@param variant Variant
---@param job Job
---@return HopperShape
local function derive(variant, job)
    local layout, multiplier = stage.new(variant, job, false), multipliers.of(job, variant)
    local lhs, rhs, weights = layout.lhs, layout.rhs, job.problem.weights
    local cooperating = variant.schedule == "ping-pong" and 1 or variant.consumers
    -- Warps that load their own blocks load least when their part of the tile is square.
    local shares_columns = multiplier.by_warps and not job.problem.block_scaled and rhs.extent * 4 > lhs.extent
    local column_warps = shares_columns and cooperating or 1
    local row_warps = math.min(lhs.extent // 16, 4 * cooperating // column_warps)
    local row_blocks = util.ceil_div(lhs.extent, 64 * cooperating // column_warps)
    local batch_depth = variant.tile.k >= 128 and row_blocks == 1 and deepest_batch(rhs, cooperating) or 32
    local columns = rhs.extent + rhs.appended
    local can_overlap = multiplier.promotes and variant.consumers == 1 and variant.tile.k > stage.BOX_WIDTH
    local partial_sums = can_overlap and columns <= (rhs.span == 1 and 64 or 128) and row_blocks == 1 and 2 or 1
    local least_registers = row_blocks * columns // column_warps * job.problem.sum.bytes // 8
        + multiplier.registers(lhs, rhs, row_blocks, batch_depth) * partial_sums
        + fusions.registers(variant, job)
        + tma_registers.SPARE
    local transposes = variant.transpose == 1
    local producers = transposes and 4 or 2
    local subtile_width = subtile_width_of(rhs.extent)
    local subtiles, subtile_registers = row_blocks * rhs.extent // subtile_width, subtile_width // 4
    local unheld, warps = least_registers + epilogue.registers(job), 4 * variant.consumers + producers
    local needed = unheld + (variant.hold or 0) * subtile_registers
    local redistributed = (transposes and FOR_TRANSPOSING or tma_registers.REDISTRIBUTED)[variant.consumers]
    local registers = needed > kernel.register_limit(job, warps) and redistributed or false
    local most_registers = redistributed and redistributed.consumer or kernel.register_limit(job, warps)
    local clears_sums = job.problem.epilogue.is_callers
    local for_held = most_registers - unheld
    -- An epilogue that waits for no load, and has the finished sums' registers, makes do with half of the others.
    if clears_sums and epilogue.preloadable(job) and epilogue.matrix_inputs(job) == 1 then
        for_held = math.max(for_held, (most_registers - least_registers) // 2)
    end
    local sums = {
        row_warps = row_warps,
        column_warps = column_warps,
        row_blocks = row_blocks,
        column_blocks = rhs.extent // 8 // column_warps,
        extra_blocks = rhs.appended // 8,
    }
    return util.merge(layout, sums, {
        cooperating = cooperating,
        stores_vectors = (not job.target.warpgroup_instruction or job.problem.d.dtype.bytes == 4)
            and kernel.stores_vectors(job, sums, layout.swapped),
        multiplied_columns = columns,
        multiplier = multiplier,
        batch_depth = batch_depth,
        partial_sums = partial_sums,
        least_registers = least_registers,
        storing_warps = 4 * variant.consumers,
        own_bytes = weights and weights.looked_up and SHARED_CODEBOOK_BYTES or transposes and BARRIERS_BYTES or 0,
        subtile_width = subtile_width,
        subtiles = subtiles,
        has_room_for_epilogue = least_registers + epilogue.for_matrices(job) <= most_registers,
        most_held = math.max(math.min(subtiles, for_held // subtile_registers), 0),
        clears_sums = clears_sums,
        registers = registers,
        register_limit = registers and registers.consumer or kernel.register_limit(job, warps),
        -- Only a whole warpgroup can give registers away.
        threads = 32 * (registers and warps + 4 - producers or warps),
        allows_two = needed - 8 <= kernel.register_limit(job, 2 * warps),
    })
end

--- What follows from the parameters that are decided before the scheduler's, and from `hold` once it is.
---@type fun(variant: Variant, job: Job): HopperShape
M.of = memoise(
    util.concat(fusions.PARAMETERS, { "swap", "schedule", "consumers", "transpose", "cluster", "tile", "hold" }),
    derive
)

return M
