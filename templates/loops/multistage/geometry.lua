--- What follows from a multistage variant's tile, warps and stages: who multiplies what, the ring, and the registers.
local fusions = require("gpu.fusions")
local kernel = require("gpu.kernel")
local memoise = require("lib.memoise")
local reductions = require("gpu.reduction")
local util = require("lib.util")

---@class WarpCounts
---@field swapped boolean n takes the instruction's rows, and m its columns
---@field lhs_warps integer along those rows
---@field rhs_warps integer
---@field k_warps integer each of which takes 64 of the tile's k, if there are several

---@class WarpGrid: WarpCounts
---@field warps integer
---@field threads integer
---@field lhs_blocks integer of 16, for each warp
---@field rhs_blocks integer
---@field sums Sums as the epilogue gets them

---@class RingInput
---@field extent integer of its panel, along m or n
---@field bytes integer of a step, as they come from memory
---@field scale_bytes integer of its scales for blocks of k
---@field is_async boolean

---@class Ring
---@field a RingInput
---@field b RingInput
---@field stages integer in shared memory
---@field register_sets integer the steps that wait in registers, of an aligned input whose copies are not asynchronous
---@field turns integer the steps after which the same registers have the same use again
---@field stored_parts integer 2 if the inputs are widened on their way to shared memory
---@field stage_bytes integer
---@field step_blocks integer that a warp multiplies in a step
---@field copying_blocks integer of those, among which the copies are spread
---@field block_multiplies integer matrix instructions of a block
---@field block_copies integer stores to shared memory during a block
---@field prefetches boolean it can start on B before the previous kernel has ended

local M = {}

local STAGE_ALIGNMENT = 128
local SPARE_REGISTERS = 40
local SPARE_ADDRESSES = 8 -- of the aligned vectors that a thread copies in a step, which those registers hold
local UNALIGNED_REGISTERS = 24
local CONVERTING_REGISTERS = 8
local REDUCING_REGISTERS = 24 -- at most, since a reduction has the fragments' registers too
local TOLERATED_SPILL = 32 -- registers, in a variant that is named rather than chosen
local PROMOTING_REGISTERS = 8 -- for each block of a step, since the compiler loads them all ahead of the promotion
local GATHERING_REGISTERS = 4 -- for a block that is read an element at a time

--- Any beyond these are CDNA's accumulator registers, which only matrix instructions can compute with.
M.ORDINARY_REGISTERS = 256

---@param view View
---@return boolean both inputs can be read in whole vectors
function M.is_aligned(view)
    return view.a.alignment == 16 and view.b.alignment == 16
end

---@type fun(variant: Variant, job: Job): WarpGrid
M.grid = memoise({ "loop", "tile", "warps" }, function(variant, job)
    local counts, tile = variant.loop.warp_counts(variant), variant.tile
    local instruction = job.view.instruction --[[@as Instruction]]
    local rows, columns = counts.swapped and tile.n or tile.m, counts.swapped and tile.m or tile.n
    local lhs_blocks, warps = rows // counts.lhs_warps // 16, counts.lhs_warps * counts.rhs_warps * counts.k_warps
    local sharers = math.max(math.min(counts.k_warps, lhs_blocks), 1)
    return util.merge(counts, {
        warps = warps,
        threads = warps * instruction.lanes,
        lhs_blocks = lhs_blocks,
        rhs_blocks = util.ceil_div(columns // counts.rhs_warps, 16),
        sums = {
            row_warps = counts.lhs_warps * sharers,
            column_warps = counts.rhs_warps,
            row_blocks = lhs_blocks // sharers,
            column_blocks = columns // counts.rhs_warps // instruction.n,
        },
    })
end)

---@param input InputView
---@param variant Variant
---@param job Job
---@param is_converted boolean
---@return RingInput
local function ring_input(input, variant, job, is_converted)
    local extent = math.max(variant.tile[input.axis], 16)
    local elements = input.storage.tile_bytes(extent, variant.tile.k)
    local _, scales = input.storage.tile_bytes(util.round_up(extent, 64), variant.tile.k)
    local is_async = job.target.async_copies and input.alignment == 16 and not is_converted
    local has_blocks = input.scale and input.scale.block_channels
    return {
        extent = extent,
        bytes = elements + scales,
        scale_bytes = has_blocks and extent * M.grid(variant, job).k_warps * 4 or 0,
        is_async = is_async or false,
    }
end

---@param job Job
---@return integer
local function multiplies_for_a_fragment(job)
    local view = job.view
    local builtin = (view.instruction.builtins or {})[view.b.multiplied_as.name .. " " .. view.a.multiplied_as.name]
    return builtin and view.instruction.block_registers.lhs // builtin.words or 1
end

--- `in_flight` counts the steps that are on their way while one is multiplied.
---@type fun(variant: Variant, job: Job): Ring
local ring_with = memoise({ "loop", "tile", "warps", "in_flight" }, function(variant, job)
    local grid, view = M.grid(variant, job), job.view
    local stored_parts = view.widens and not grid.swapped and 2 or 1
    local is_converted = stored_parts > 1 or view.converts_to_fnuz
    local a, b = ring_input(view.a, variant, job, is_converted), ring_input(view.b, variant, job, is_converted)
    local has_async, has_aligned = a.is_async or b.is_async, view.a.alignment == 16 or view.b.alignment == 16
    local scale_bytes = a.scale_bytes + b.scale_bytes
    local stages = has_async and variant.in_flight + 1 or 2
    local step_blocks = variant.tile.k // grid.k_warps // view.instruction.k * stored_parts
    local is_aligned = M.is_aligned(view)
    local stored_bytes = ((a.is_async and 0 or a.bytes) + (b.is_async and 0 or b.bytes)) * stored_parts
    local fragments = grid.lhs_blocks * grid.sums.column_blocks
    local register_sets = has_aligned and not has_async and variant.in_flight or 1
    -- With two stages the next barrier waits for the copies. Spread among widening and promotion, they spill.
    local copies_at_once = (has_async and stages == 2) or (stored_parts > 1 and view.promotes)
    return {
        a = a,
        b = b,
        stages = stages,
        register_sets = register_sets,
        turns = is_aligned and register_sets * step_blocks % 2 == 1 and 2 * register_sets or register_sets,
        stored_parts = stored_parts,
        stage_bytes = util.round_up((a.bytes + b.bytes) * stored_parts + scale_bytes, STAGE_ALIGNMENT),
        step_blocks = step_blocks,
        copying_blocks = copies_at_once and 1 or has_async and util.ceil_div(step_blocks, 2) or step_blocks,
        block_multiplies = fragments * multiplies_for_a_fragment(job) * (view.widens and 2 or 1) // stored_parts,
        block_copies = util.ceil_div(stored_bytes, 16 * grid.threads * step_blocks),
        prefetches = b.is_async and variant.loop.can_prefetch == true,
    }
end)

---@param variant Variant
---@param job Job
---@param in_flight integer
---@return Ring
function M.ring(variant, job, in_flight)
    local key = { loop = variant.loop, tile = variant.tile, warps = variant.warps, in_flight = in_flight }
    return ring_with(key --[[@as Variant]], job)
end

--- The ring, or what later takes its place: the sums of the warps along k, or the reduction's inbox.
---@param variant Variant
---@param job Job
---@param in_flight integer
---@return integer
function M.shared_bytes(variant, job, in_flight)
    local grid, ring, tile = M.grid(variant, job), M.ring(variant, job, in_flight), variant.tile
    local partials = grid.k_warps > 1 and grid.k_warps * tile.m * tile.n * job.problem.sum.bytes or 0
    local buffers = math.max(ring.stages * ring.stage_bytes, partials)
    local barriers = kernel.cluster_size(variant, job) > 1 and kernel.REDUCTION_BARRIER_BYTES or 0
    return math.max(buffers, kernel.inbox_bytes(variant, job, grid.sums)) + barriers
end

--- For a warp's fragments of one input, twice over, and for its vectors on their way to shared memory.
---@param input InputView
---@param blocks integer
---@param block_registers integer
---@param ring Ring
---@param grid WarpGrid
---@param job Job
---@return integer
local function registers_for(input, blocks, block_registers, ring, grid, job)
    local own = ring[input.name]
    local vectors = util.ceil_div(own.bytes, 16 * grid.threads)
    local waiting = input.alignment < 16 and 8 * vectors + UNALIGNED_REGISTERS
        or own.is_async and 0
        or 4 * vectors * ring.register_sets * ring.stored_parts
    local gathering = not input.k_major and job.view.instruction.builtins and GATHERING_REGISTERS or 0
    return blocks * ((input.storage.block_registers or (2 * block_registers)) + gathering) + waiting
end

--- An estimate, for each thread.
---@param variant Variant
---@param job Job
---@param in_flight integer
---@return integer
function M.registers(variant, job, in_flight)
    local grid, ring, view = M.grid(variant, job), M.ring(variant, job, in_flight), job.view
    local instruction = view.instruction --[[@as Instruction]]
    local lhs, rhs = grid.swapped and view.b or view.a, grid.swapped and view.a or view.b
    local sums = grid.lhs_blocks * grid.sums.column_blocks * 16 * instruction.n // instruction.lanes
    local converted = view.widens and CONVERTING_REGISTERS + 4 * grid.rhs_blocks or 0
    local scales = job.problem.block_scaled and 4 * (grid.lhs_blocks + grid.rhs_blocks) or 0
    local aligned = (view.a.alignment == 16 and ring.a.bytes or 0) + (view.b.alignment == 16 and ring.b.bytes or 0)
    return sums * (view.promotes and 2 or 1) * job.problem.sum.bytes // 4
        + registers_for(lhs, grid.lhs_blocks, instruction.block_registers.lhs, ring, grid, job)
        + registers_for(rhs, grid.rhs_blocks, instruction.block_registers.rhs, ring, grid, job)
        + 2 * math.max(aligned // (16 * grid.threads) - SPARE_ADDRESSES, 0)
        + (view.promotes and PROMOTING_REGISTERS * math.min(ring.step_blocks, 4) or 0)
        + converted
        + scales
        + fusions.registers(variant, job)
        + (variant.reduce and math.min(reductions.of(variant).registers or 8, REDUCING_REGISTERS) or 0)
        + (job.target.register_margin or 0)
        + (not M.is_aligned(view) and job.target.unaligned_margin or 0)
        + SPARE_REGISTERS
end

--- Accumulator registers are planned for only where the loop does little else than multiply.
---@param variant Variant
---@param job Job
---@param warps integer on the SM
---@return integer
local function register_limit(variant, job, warps)
    local view = job.view
    local is_direct = M.is_aligned(view) and view.a.k_major and view.b.k_major
    local is_plain = is_direct and not (view.promotes or view.widens or job.problem.weights or variant.reduce)
    return math.min(kernel.register_limit(job, warps), is_plain and math.maxinteger or M.ORDINARY_REGISTERS)
end

--- Whether so many CTAs fit on an SM.
---@param variant Variant
---@param job Job
---@param in_flight integer
---@param ctas integer
---@return boolean
function M.fits(variant, job, in_flight, ctas)
    return M.registers(variant, job, in_flight) <= register_limit(variant, job, ctas * M.grid(variant, job).warps)
        and M.shared_bytes(variant, job, in_flight) <= kernel.shared_limit(job, ctas)
end

---@param variant Variant
---@param job Job
---@param in_flight integer
---@return integer
function M.ctas_per_sm(variant, job, in_flight)
    for ctas = 4, 2, -1 do
        if M.fits(variant, job, in_flight, ctas) then
            return ctas
        end
    end
    return 1
end

---@param variant Variant
---@param job Job
---@param in_flight integer
---@return string? reason
function M.refuse(variant, job, in_flight)
    local limit = register_limit(variant, job, M.grid(variant, job).warps)
    if M.registers(variant, job, in_flight) > limit + TOLERATED_SPILL then
        return "the tile does not fit in registers"
    end
    local fits = M.shared_bytes(variant, job, in_flight) <= job.target.shared_bytes
    return not fits and "the stages do not fit in shared memory" or nil
end

return M
