--- What every GPU main loop shares: the plan that joins it to a scheduler and a reduction, its recipe, and the
--- parameters of its launch.
local epilogue = require("epilogue.recipe")
local epilogue_registers = require("epilogue.registers")
local grids = require("gpu.grid")
local lora = require("fusion.lora")
local prepare = require("formats.prepare")
local product = require("engine.product")
local reductions = require("gpu.reduction")
local scale_tiles = require("formats.microscales.tiles")
local shape = require("lib.shape")
local util = require("lib.util")

--- Expressions that a scheduler gives for a recipe. The last three are for one that cuts tiles.
---@class Counts
---@field teams string to launch
---@field cut_tiles? string only the first so many tiles can have more than one piece
---@field slots? string of partial sums
---@field counters? string

--- What a scheduler tells the cost model.
---@class Load
---@field teams integer launched
---@field tiles_each integer that the busiest team visits
---@field steps_each integer
---@field pieces? integer of the tile that has most
---@field partials? integer pieces of cut tiles, in all
---@field unshared? number the share of the work in which neighbouring teams are at different k

---@class Scheduler
---@field name string
---@field source Template defines `Scheduler`, and `Pieces` if it cuts tiles
---@field parameters Parameter[]
---@field one_tile_each boolean
---@field whole_tiles boolean
---@field recipe fun(recipe: Recipe, plan: GpuPlan): Counts
---@field load fun(variant: Variant, grid: Grid): Load

--- Which warps hold a tile's sums, in blocks of one fragment (gpu/tile.cu).
---@class Sums
---@field row_warps integer
---@field column_warps integer
---@field row_blocks integer
---@field column_blocks integer
---@field extra_blocks? integer that each warp sums after those of D

--- What every GPU main loop says of its kernel.
---@class LoopPlan: Sums
---@field instruction Instruction
---@field swapped boolean n takes the instruction's rows, and m its columns
---@field threads integer
---@field shared_bytes integer of which the last REDUCTION_BARRIER_BYTES are the reduction's
---@field ctas_per_sm integer the occupancy to compile for
---@field own_inbox? integer|false the offset of the reduction's inbox, if it does not overlay the main loop's buffers
---@field uses_tma? boolean
---@field stores_vectors? boolean D leaves in vectors (epilogue/wide.cu)
---@field streams_d? boolean a D of 32 bits and the inputs of its shape, which should not evict A and B from L2
---@field preloaded? EpilogueOperand|false the input that is loaded during a tile's last steps
---@field frees_held? boolean the registers of held subtiles, before partial sums are added
---@field row_unit? integer|false a tile of a group is quicker with fewer rows, and may end at any multiple of this
---@field has_interior_epilogue? boolean a second copy of it, which tests for no edge of D

--- The names that a GPU kernel's templates can have as inputs, beside the job's and `recipe`.
---@class GpuPlan: LoopPlan, LoraPlan
---@field job Job
---@field variant Variant
---@field tile Shape
---@field team Shape
---@field scheduler Scheduler
---@field reduction Reduction
---@field cluster_size integer
---@field reduction_barriers integer their offset in shared memory
---@field lhs_type DataType what the instruction takes along its rows
---@field rhs_type DataType
---@field sum_constraint string inline PTX's letter for a register of sums
---@field prepared InputView[] that a first kernel copies
---@field prepare_threads integer
---@field scale_tile ScaleTile
---@field direct_batch integer the fragments that epilogue/direct.cu finishes at a time
---@field chunk { rows: integer, columns: integer } of D, in a row of a warp's fragments
---@field wide_operands table<integer|string, EpilogueOperand>

local M = {}

M.FRAME = "gpu/frame.cu"
M.REDUCTION_BARRIER_BYTES = 128
M.BYTES_IN_FLIGHT = 32 * 1024 -- about what an SM gets from memory in the time that one load takes

local VECTOR_BYTES = 16
local RESERVED_SHARED_BYTES = 1024 -- that the system takes for each CTA

--- The most shared memory that each of `ctas` CTAs on one SM can have.
---@param job Job
---@param ctas integer
---@return integer
function M.shared_limit(job, ctas)
    return (job.target.shared_bytes + RESERVED_SHARED_BYTES) // ctas - RESERVED_SHARED_BYTES
end

--- The most registers that a thread can have, with so many warps on the SM's four schedulers.
---@param job Job
---@param warps integer
---@return integer
function M.register_limit(job, warps)
    local share = (job.target.register_file or 512) // util.ceil_div(warps, 4)
    return math.min(share // 8 * 8, job.target.most_registers --[[@as integer]])
end

---@param variant Variant
---@param job Job
---@param sums Sums
---@return integer
function M.inbox_bytes(variant, job, sums)
    local inbox_bytes = reductions.of(variant).inbox_bytes
    return inbox_bytes and inbox_bytes(variant, sums, job) or 0
end

---@param variant Variant
---@param job Job
---@return integer
function M.cluster_size(variant, job)
    local team, reducing = grids.of(variant, job).team, reductions.of(variant).cluster_size
    return reducing and reducing(variant) or team.m * team.n
end

--- Whether lanes can trade their sums so that D leaves their registers in vectors.
---@param job Job
---@param sums Sums
---@param swapped boolean
---@return boolean
function M.stores_vectors(job, sums, swapped)
    local d, instruction = job.problem.d, job.view.instruction --[[@as Instruction]]
    local length = VECTOR_BYTES // d.dtype.bytes
    local run = math.min(instruction.adjacent, length)
    local is_in_vectors = d.alignment == VECTOR_BYTES and job.problem.n % length == 0 and not job.problem.gated
    is_in_vectors = is_in_vectors and job.problem.epilogue.d ~= false
    local can_trade = length <= instruction.n and (run == length or instruction.adjacent > 1)
    local has_fragments = not swapped and (sums.column_blocks & -sums.column_blocks) * run >= length
    return is_in_vectors and can_trade and has_fragments
end

---@param plan GpuPlan
local function plan_epilogue(plan)
    local program, instruction = plan.job.problem.epilogue, plan.job.view.instruction --[[@as Instruction]]
    plan.direct_batch = epilogue_registers.direct_batch(plan.job, plan, plan.uses_tma)
    local along = plan.column_blocks * instruction.n
    plan.chunk = { rows = plan.swapped and along or instruction.m, columns = plan.swapped and instruction.m or along }
    plan.wide_operands = epilogue.wide_operands(program, instruction.adjacent > 1 and not plan.swapped, plan.preloaded)
end

--- Together, the further tables are a LoopPlan and whatever names only the main loop's own templates take.
---@param variant Variant
---@param job Job
---@param ... table
---@return GpuPlan
function M.plan(variant, job, ...)
    local plan = util.merge({
        job = job,
        variant = variant,
        tile = variant.tile,
        team = grids.of(variant, job).team,
        scheduler = variant.scheduler,
        reduction = reductions.of(variant),
        cluster_size = M.cluster_size(variant, job),
        uses_tma = false,
        paired = false,
        own_inbox = false,
        stores_vectors = false,
        preloaded = false,
        frees_held = false,
        has_interior_epilogue = false,
        row_unit = false,
        streams_d = false,
        prepared = prepare.inputs(job),
        extra_blocks = 0,
        prepare_threads = prepare.THREADS,
        scale_tile = scale_tiles.TILE,
        sum_constraint = ({ f64 = "d", f32 = "f", i32 = "r" })[job.problem.sum.name],
    }, lora.plan(variant, job), ...)
    plan.lhs_type = (plan.swapped and job.view.b or job.view.a).multiplied_as
    plan.rhs_type = (plan.swapped and job.view.a or job.view.b).multiplied_as
    plan.reduction_barriers = plan.shared_bytes - M.REDUCTION_BARRIER_BYTES
    plan_epilogue(plan)
    return plan
end

--- `add_inputs` gives the main loop its inputs, and may return a kernel that prepares them.
---@param plan GpuPlan
---@param add_inputs fun(recipe: Recipe, job: Job): Kernel?
---@return Recipe
function M.recipe(plan, add_inputs)
    local variant, tile, team = plan.variant, plan.tile, plan.team
    local recipe, first, last = product.recipe(plan.job, shape.of(tile.m * team.m, tile.n * team.n), prepare.recipe)
    -- Every piece gets a step, even if that step lies beyond k and reads only zeros.
    recipe:value("k_steps", "max(ceil_div(k, %d) + %d, %d)", tile.k, plan.adapter_steps, variant.split or 1)
    recipe:argument("int", "k_steps")
    recipe:divisor("batch_tiles", "tiles_m * tiles_n")
    recipe:divisor("band_rows", "min(tiles_m, %d)", variant.band)
    recipe:divisor("band_tiles", "band_rows * tiles_n")
    recipe:divisor("last_band_rows", "(tiles_m - 1) %% band_rows + 1")
    recipe:argument("int", "start_next_early", variant.overlap == "early" and 1 or 0)
    recipe:argument("int", "prefetch", variant.prefetch or 0)

    local counts = plan.scheduler.recipe(recipe, plan)
    local adapting = lora.first_kernels(recipe, variant, plan.job)
    local before = add_inputs(recipe, plan.job)
    local after = plan.reduction.recipe and plan.reduction.recipe(recipe, plan, counts)
    local reducing = epilogue.add_reductions(recipe, plan.job, plan.chunk)
    epilogue.add_alignment(recipe, plan.wide_operands)
    local main = {
        name = "gemm",
        grid = ("%s * %d"):format(counts.teams, team.m * team.n),
        threads = plan.threads,
        shared_bytes = plan.shared_bytes,
        cluster = plan.cluster_size,
        main = true,
    }
    for _, kernel in ipairs(util.concat(first, { before }, adapting, { main }, { after }, reducing, { last })) do
        kernel.dependent = (variant.overlap or "off") ~= "off"
        recipe:kernel(kernel)
    end
    return recipe
end

--- A wave that covers all of n reads as much in any order. It is then quickest if neighbouring SMs, whose loads are
--- merged, have the same tile of the larger input.
---@param variant Variant
---@param job Job
---@param square_rows number of tiles, in a wave that is square
---@return boolean
local function shares_a_with_neighbours(variant, job, square_rows)
    local grid = grids.of(variant, job)
    local is_tall = job.estimate.m > job.estimate.n and 2 * square_rows * grid.tiles_n <= grid.slots
    return variant.loop.input_path == "tma" and is_tall and grid.tiles_n > 1 and grid.team.n == 1
end

--- `band`: the rasterisation, as the rows of tiles that are visited together.
---@type Parameter
M.band = {
    name = "band",
    values = { 1, 2, 4, 8, 16, 32 },
    refinement = true,
    choices = function(variant, job)
        local grid = grids.of(variant, job)
        -- The tiles of one wave read least if they form a square.
        local ideal = math.sqrt(grid.slots * (variant.tile.n * grid.team.n) / (variant.tile.m * grid.team.m))
        local bands = util.filter(M.band.values, function(band)
            return band < 2 * grid.tiles_m
        end)
        table.sort(bands, function(a, b)
            local from_a, from_b = math.abs(math.log(a / ideal)), math.abs(math.log(b / ideal))
            return from_a < from_b or (from_a == from_b and a > b)
        end)
        if shares_a_with_neighbours(variant, job, ideal) then
            table.insert(bands, 1, table.remove(bands, util.index_of(bands, 1)))
        end
        return { table.unpack(bands, 1, math.min(#bands, 3)) }
    end,
}

--- `overlap`: programmatic dependent launch (PDL). The next kernel may start at once, or after this one's last load.
---@type Parameter
M.overlap = {
    name = "overlap",
    values = { "late", "early", "off" },
    refinement = true,
    applies = function(_, job)
        return job.target.dependent_launch == true
    end,
}

--- `prefetch`: whether to start loading a constant input before the previous kernel has ended.
---@param can_prefetch fun(job: Job): boolean
---@return Parameter
function M.prefetch(can_prefetch)
    return {
        name = "prefetch",
        values = { 1, 0 },
        refinement = true,
        applies = function(variant, job)
            return (variant.overlap or "off") ~= "off" and can_prefetch(job)
        end,
    }
end

return M
