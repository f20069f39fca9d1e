--- The shared memory of a main loop that has the TMA pipeline: the ring, then the buffers through which D leaves, a
--- reduction's inbox, the scales of blocks and the barriers.
local kernel = require("gpu.kernel")
local stage = require("loops.tma.stage")
local util = require("lib.util")

--- What such a loop works out from a variant.
---@class TmaShape: Stage, Sums
---@field storing_warps integer the first of the CTA, which write D
---@field stores_vectors? boolean straight from their registers
---@field subtile_width integer a subtile of D is 16 of the instruction's rows by this many of its columns
---@field subtiles integer that each warp writes of a tile
---@field own_bytes integer for the loop's own use, after the ring's barriers
---@field allows_two boolean two CTAs fit on an SM, if shared memory lets them

---@class TmaMemory
---@field ring_bytes integer
---@field buffers integer for subtiles of D, for each warp
---@field lacks_buffers boolean it works, but more slowly
---@field own_inbox integer|false its offset, where there is room left for it
---@field ring_barriers integer their offset
---@field own_offset integer
---@field scales_offset integer
---@field scale_steps integer whose scales of blocks are copied together
---@field shared_bytes integer
---@field ctas_per_sm integer

local M = {}

local BARRIER_BYTES = 16 -- a stage

---@param variant Variant
---@param job Job
---@param shape TmaShape
---@param stages integer
---@return TmaMemory
function M.of(variant, job, shape, stages)
    -- wgmma reads 64 rows even of a shorter tile. The sums of the extra rows are never used.
    local overread = math.max((64 - shape.lhs.extent) * stage.ROW_BYTES - shape.rhs.bytes, 0)
    local inbox_bytes = kernel.inbox_bytes(variant, job, shape)
    local ring_bytes = util.round_up(math.max(stages * shape.stage_bytes + overread, inbox_bytes), 1024)
    local chunks = variant.tile.k // stage.BOX_WIDTH
    local scale_bytes = 2 * stages * chunks * shape.scale_pitch
    local tail_bytes = scale_bytes + stages * BARRIER_BYTES + shape.own_bytes + kernel.REDUCTION_BARRIER_BYTES

    local buffer_bytes = shape.storing_warps * 16 * shape.subtile_width * 2 -- one for each warp
    local most = variant.store == "staged" and shape.subtiles or 0
    local fewest = math.min(most, job.problem.d.alignment == 16 and 2 or 1)
    local can_join = not shape.swapped and not job.problem.gated and shape.subtiles > shape.row_blocks
    local wanted = can_join and math.min(most, 2) or fewest
    most = job.problem.d.alignment == 16 and most or wanted

    local least_bytes = ring_bytes + fewest * buffer_bytes + tail_bytes
    local ctas_per_sm = shape.allows_two and least_bytes <= kernel.shared_limit(job, 2) and 2 or 1
    local spare = math.max(kernel.shared_limit(job, ctas_per_sm) - least_bytes, 0)
    local buffers = math.min(most, fewest + spare // buffer_bytes)
    local most_scales = shape.lhs.scales > shape.rhs.scales and shape.lhs or shape.rhs
    local along_k = most_scales.scales > 0 and not most_scales.scale.transposed
    local buffers_end = ring_bytes + buffers * buffer_bytes
    local has_own_inbox = inbox_bytes > 0 and inbox_bytes <= spare - (buffers - fewest) * buffer_bytes
    local scales_offset = buffers_end + (has_own_inbox and inbox_bytes or 0)
    local ring_barriers = scales_offset + scale_bytes
    return {
        ring_bytes = ring_bytes,
        buffers = buffers,
        lacks_buffers = buffers < wanted,
        own_inbox = has_own_inbox and buffers_end,
        scales_offset = scales_offset,
        scale_steps = along_k and math.min(4 // chunks, stages >= 4 and 4 or 2) or 1,
        ring_barriers = ring_barriers,
        own_offset = ring_barriers + stages * BARRIER_BYTES,
        shared_bytes = scales_offset + tail_bytes,
        ctas_per_sm = ctas_per_sm,
    }
end

--- The deepest ring with which `ctas` CTAs fit on an SM.
---@param variant Variant
---@param job Job
---@param shape TmaShape
---@param ctas integer
---@param most integer
---@return integer
function M.deepest_ring(variant, job, shape, ctas, most)
    local limit = kernel.shared_limit(job, ctas)
    local stages = math.min(limit // shape.stage_bytes, most)
    while stages > 0 do
        local memory = M.of(variant, job, shape, stages)
        if memory.shared_bytes <= limit and not (memory.lacks_buffers and stages > 3) then
            break
        end
        stages = stages - 1
    end
    return stages
end

return M
