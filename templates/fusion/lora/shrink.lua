--- The launch of LoRA's first kernel, which multiplies A by each row's `down`, and of the one that may follow it.
local util = require("lib.util")

---@class Shrinking
---@field rows integer of A, for a CTA
---@field ranks integer likewise
---@field warps integer
---@field pieces integer of k, each with a CTA
---@field leaders integer the CTAs of a tile of rows, each for the adapter of one row

---@class Expansion
---@field warps integer
---@field columns integer of D, for a warp

local M = {}

local WARPS = 8
local SHORTEST_PIECE = 2048 -- bytes of k: one round of loads for every warp
local MOST_CUT_ROWS = 2048 -- more give every SM a tile, which then does best to read its part of A once
local MOST_LINES = 1 << 18 -- of B that are prefetched: about an L2 of them

--- The scratch that the first kernel writes.
---@param recipe Recipe
---@param job Job
local function reserve_shrunk(recipe, job)
    local lora, type = job.problem.lora --[[@as Lora]], job.problem.a.dtype
    local padded = util.round_up(lora.rank, 8)
    recipe:scratch("shrunk", ("m * %d"):format(lora.segments * padded * type.bytes))
    recipe:argument(type.storage .. " *", "shrunk")
    recipe:value("shrunk_ld", "%d", lora.segments * padded)
    recipe:value("shrunk_stride", "0")
    recipe:argument("int", "padded_rank", padded)
end

---@param recipe Recipe
---@param job Job
---@return Kernel
function M.on_cpu(recipe, job)
    reserve_shrunk(recipe, job)
    return { name = "shrink", grid = "m", threads = 1 }
end

--- Few rows have too few tiles for the SMs, so their k is cut up.
---@param job Job
---@return Shrinking
function M.tiling(job)
    local lora = job.problem.lora --[[@as Lora]]
    local rows = lora.slots == 0 and job.problem.m_high > 256 and 32 or 16
    local is_tall = rows == 32 and job.problem.m_high > MOST_CUT_ROWS and job.problem.a.dtype.bits == 16
    local ranks = is_tall and lora.rank * lora.segments > 32 and 64 or lora.rank * lora.segments > 16 and 32 or 16
    local tiles = util.ceil_div(job.problem.m_high, rows) * util.ceil_div(lora.rank * lora.segments, ranks)
    local row_bytes = job.problem.k * job.problem.a.dtype.bytes
    local pieces = math.min(util.ceil_div(row_bytes, SHORTEST_PIECE), 2 * job.sms // tiles, 16)
    return {
        rows = rows,
        ranks = ranks,
        warps = WARPS,
        pieces = (is_tall or job.problem.batch_invariant) and 1 or math.max(pieces, 1),
        leaders = lora.slots > 0 and rows or 1,
    }
end

---@param recipe Recipe
---@param job Job
---@param variant Variant
---@return Kernel
function M.on_gpu(recipe, job, variant)
    local lora, shape = job.problem.lora --[[@as Lora]], M.tiling(job)
    local rank_tiles, tile_bytes = util.ceil_div(lora.rank * lora.segments, shape.ranks), shape.rows * shape.ranks * 4
    reserve_shrunk(recipe, job)
    recipe:value("shrink_tiles", "ceil_div(m, %d) * %d", shape.rows, rank_tiles * shape.leaders)
    recipe:argument("int", "rank_tiles", rank_tiles)
    recipe:argument("int", "shrink_pieces", shape.pieces)
    recipe:scratch("shrink_partials", ("shrink_tiles * %d"):format(shape.pieces > 1 and shape.pieces * tile_bytes or 0))
    recipe:argument("Fragment *", "shrink_partials")
    recipe:counters(("shrink_tiles * %d"):format(shape.pieces > 1 and WARPS or 0))
    recipe:value("shrinkers", "shrink_tiles * %d", shape.pieces)
    if variant.ahead then
        recipe:argument("int", "shrinkers")
        recipe:argument("int", "ahead", variant.ahead)
        recipe:argument("int", "prefetched_pieces", variant.split or 1)
        local lines = job.problem.n * (variant.split or 1) * variant.ahead
        recipe:argument("int", "prefetched_lines", math.min(lines, MOST_LINES))
    end
    return {
        name = "shrink",
        grid = ("shrinkers + %d"):format((variant.ahead or 0) > 0 and job.sms // 2 or 0),
        threads = WARPS * job.view.instruction.lanes,
        shared_bytes = WARPS * tile_bytes,
    }
end

---@type Expansion
M.EXPANSION = { warps = 4, columns = 64 }

--- The kernel that multiplies the shrunk rows by each one's `up`.
---@param recipe Recipe
---@param job Job
---@return Kernel
function M.expand_on_gpu(recipe, job)
    local shape = M.EXPANSION
    recipe:scratch("lora_terms", "m * n * 4")
    recipe:argument("float *", "lora_terms")
    recipe:value("expand_slabs", "ceil_div(n, %d)", shape.warps * shape.columns)
    recipe:argument("int", "expand_slabs")
    local threads = shape.warps * job.view.instruction.lanes
    return { name = "expand_by_adapters", grid = "m * expand_slabs", threads = threads }
end

return M
