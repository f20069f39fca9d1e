--- The `hopper` main loop: warp-specialised. A producer warp fills a ring of pipeline stages by TMA, and consumer
--- warpgroups multiply them with wgmma.
local costs = require("tables.costs")
local epilogue = require("epilogue.registers")
local geometry = require("loops.hopper.geometry")
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local memories = require("loops.tma.memory")
local model = require("gpu.model")
local next_weights = require("loops.tma.next_weights")
local output = require("loops.tma.output")
local pipeline = require("loops.hopper.pipeline")
local realign = require("loops.tma.realign")
local tiling = require("loops.hopper.tiling")
local tma = require("loops.tma.pipeline")

---@class Hopper: Loop
local M = {
    name = "hopper",
    frame = kernel.FRAME,
    source = "loops/hopper/kernel.cu",
    input_path = "tma",
    invariant_rank = 2,
    takes_adapter_steps = true,
    shape = tiling,
    pipeline = pipeline,
    has_own_fp8_mma = true,
    recipe = tma.recipe,
}

local WIDTH_STEP = 16
local NARROWEST_WIDTH = 64 -- below which reading the other input takes longer than multiplying

function M.refuse(job, _)
    return not job.target.warpgroup_instruction and "hopper needs sm_90a" or tma.refuse(job)
end

---@param variant Variant
---@param job Job
---@return boolean
function M.two_can_share_an_sm(variant, job)
    return variant.scheduler.whole_tiles and geometry.of(variant, job).allows_two
end

--- The whole tile of an input must fit in the buffers and the held subtiles.
---@param variant Variant
---@param job Job
---@param shape HopperShape
---@return EpilogueOperand|false
local function preloaded(variant, job, shape)
    local places = memories.of(variant, job, shape, variant.stages).buffers + (variant.hold or 0)
    local is_staged_whole = variant.store == "staged" and job.problem.d.alignment == 16
    return is_staged_whole and places >= shape.subtiles and epilogue.preloadable(job)
end

--- It pays for a caller's program. The compiler may round the two copies differently, and m decides which a row gets.
---@param variant Variant
---@param job Job
---@return boolean
local function has_interior_epilogue(variant, job)
    local is_staged_by_rows = variant.store == "staged" and variant.swap == 0
    return job.problem.epilogue.is_callers and is_staged_by_rows and not job.problem.batch_invariant
end

--- It gains where the promoted sums are those of split f32, and has measured nothing in FP8.
---@param job Job
---@param shape HopperShape
---@return boolean
local function takes_turns(job, shape)
    local is_wide = shape.cooperating == 2 and shape.multiplied_columns >= 128
    return is_wide and job.problem.split_into ~= false and not shape.multiplier.by_warps
end

--- A wide tile that does not divide the blocks has many spans, and each would cost a step two multiplies. It is
--- quicker, though slower to compile, with a loop for each way in which they can fall into blocks.
---@param shape HopperShape
---@return integer
local function skews(shape)
    local rhs = shape.rhs
    local has_many_spans = shape.multiplier.promotes and rhs.span > 1 and rhs.scales > 7 and shape.cooperating == 2
    return has_many_spans and rhs.scale.block_channels // rhs.span or 1
end

--- It gains where both consumers end a large tile at once, and have no registers to hold any of it.
---@param variant Variant
---@param shape HopperShape
---@return boolean
local function defers_stores(variant, shape)
    return shape.multiplier.promotes == true and shape.row_blocks > 1 and not variant.scheduler.one_tile_each
end

--- Reading a stage's 4-bit weights before the first is dequantised hides latency that few warps cannot. With the
--- registers of more warps, the assembler would serialise the MMAs.
---@param variant Variant
---@param job Job
---@param shape HopperShape
---@return boolean
local function reads_stage_first(variant, job, shape)
    local weights, ctas = job.problem.weights, memories.of(variant, job, shape, variant.stages).ctas_per_sm
    local has_few_sums = shape.rhs.extent <= (shape.row_blocks == 1 and 160 or 64)
    return weights and weights.dtype.bits == 4 and has_few_sums and variant.consumers * ctas <= 2 or false
end

--- The columns of the MMAs, widest first. A group's rows are known only on the device, and where they take the columns,
--- each tile chooses the narrowest that has its own.
---@param job Job
---@param shape HopperShape
---@return integer[]
local function wgmma_widths(job, shape)
    local widths, multiplier = { shape.multiplied_columns }, shape.multiplier
    if job.problem.groups and shape.swapped and multiplier.narrows and widths[1] % WIDTH_STEP == 0 then
        for width = widths[1] - WIDTH_STEP, NARROWEST_WIDTH, -WIDTH_STEP do
            widths[#widths + 1] = width
        end
    end
    return widths
end

function M.plan(variant, job)
    local shape = geometry.of(variant, job)
    local multiplier, team = shape.multiplier, grids.of(variant, job).team
    local input, widths = preloaded(variant, job, shape), wgmma_widths(job, shape)
    return tma.plan(variant, job, shape, {
        instruction = multiplier.by_warps and job.view.instruction or job.target.warpgroup_instruction,
        lhs_source = multiplier.lhs_source,
        lhs_in_registers = multiplier.lhs_in_registers or false,
        wgmma_widths = widths,
        row_unit = #widths > 1 and (variant.store == "staged" and shape.subtile_width or WIDTH_STEP),
        takes_turns = takes_turns(job, shape),
        reads_stage_first = reads_stage_first(variant, job, shape),
        next_run_bytes = next_weights.RUN_BYTES,
        skews = skews(shape),
        preloaded = input,
        defers_stores = not input and defers_stores(variant, shape),
        frees_held = variant.reduce == "last" and (variant.hold or 0) > 0 and not input,
        has_interior_epilogue = has_interior_epilogue(variant, job),
        stage_releases = 4 * shape.cooperating * team.m * team.n,
    })
end

--- The share of a tile's writing for which the tensor cores stand idle, if another tile follows.
---@param variant Variant
---@param shape HopperShape
---@return number
local function exposed_share(variant, shape)
    if variant.schedule == "ping-pong" then
        return shape.stores_vectors and costs.hidden_vector_store or costs.hopper_hidden_store
    end
    local held = (variant.hold or 0) / shape.subtiles
    return 1 - held + held * costs.hopper_held_store
end

function M.predict(variant, job)
    local shape = geometry.of(variant, job)
    local rows, columns, depth = math.max(shape.lhs.extent, 64), shape.multiplied_columns, variant.tile.k
    local math_time = rows * columns * depth / job.estimate.multiply_rate * costs.hopper_math
    local multiplier = shape.multiplier
    math_time = math_time * (1 + costs.hopper_narrow_instruction / columns)
    math_time = math_time * (multiplier.slowdown and multiplier.slowdown(variant, job, shape) or 1)
    -- Each instruction reads its own 64 rows and all the columns; TMA writes the stage.
    local shared_bytes = rows // 64 * (64 + columns) * depth * 2 + shape.stage_bytes
    local store = output.predict(variant, job, shape)
    local exposed, program = exposed_share(variant, shape), output.predict_program(variant, job)
    local is_ping_pong = variant.schedule == "ping-pong" -- which hides all but the last tile's program
    local alone = shape.cooperating == 1 and costs.hopper_lone_consumer or 0
    local ring_latency = costs.hopper_step_latency + costs.hopper_shallow_ring / (variant.stages - 1) ^ 2
    local beside_math, latency = 0, 0
    if multiplier.other_work then
        beside_math, latency = multiplier.other_work(variant, job, shape)
    end
    local waiting = (latency + beside_math) / shape.cooperating ^ 2 -- the other consumers cover the rest
    return model.predict(variant, job, {
        step = math.max(math_time, shared_bytes / costs.hopper_shared_rate, beside_math),
        step_latency = ring_latency + alone + waiting,
        tile = store * exposed + (is_ping_pong and 0 or program),
        once = store * (1 - exposed) + (is_ping_pong and program or 0) + realign.predict(job),
        bytes_in_flight = (variant.stages - 1) * shape.stage_bytes,
        ctas_per_sm = memories.of(variant, job, shape, variant.stages).ctas_per_sm,
    })
end

return M
