--- How D leaves a main loop that has the TMA pipeline, and what that costs.
local costs = require("tables.costs")
local epilogue = require("epilogue.registers")
local stage = require("loops.tma.stage")

--- How D goes through shared memory (epilogue/staged.cu).
---@class Staging
---@field width integer of a subtile, in the instruction's columns
---@field rows integer of D, in a subtile
---@field columns integer
---@field buffers integer for each warp, counted in subtiles
---@field burst integer the subtiles that go to TMA together
---@field defers boolean the last burst leaves during the next tile's steps
---@field offset integer of the first
---@field by_tma boolean
---@field joins boolean unaligned subtiles leave the end of each row to the next (epilogue/unaligned.cu)

local M = {}

--- TMA writes whole 16-byte words, so a row must end on one too.
---@param job Job
---@return boolean
local function suits_tma(job)
    return job.problem.d.alignment == 16 and job.problem.n // (job.problem.gated and 2 or 1) % 8 == 0
end

--- Whether a swapped tile's rows need not be a multiple of 16. They are then one subtile, which only TMA can store
--- and only a short epilogue has the registers for.
---@param job Job
---@return boolean
function M.stages_any_rows(job)
    local problem = job.problem
    return problem.d.dtype.bytes == 2
        and suits_tma(job)
        and job.target.warpgroup_instruction ~= nil
        and not (problem.gated or problem.groups or problem.lora or problem.epilogue.is_callers)
        and epilogue.matrix_inputs(job) == 0
end

--- `store`: D goes through shared memory, or straight from registers.
---@param has_whole_rows fun(job: Job): boolean each warp holds all the columns of its rows
---@return Parameter
function M.parameter(has_whole_rows)
    local function can_stage(variant, job)
        local _, rhs = stage.extents(variant)
        local folds = not job.problem.gated or (variant.swap == 0 and rhs % 32 == 0)
        local has_subtiles = rhs % 16 == 0 or (variant.swap == 1 and M.stages_any_rows(job))
        return job.problem.d.dtype.bytes == 2 and has_subtiles and folds and has_whole_rows(job)
    end
    return {
        name = "store",
        values = { "staged", "direct" },
        refinement = true,
        choices = function(variant, job)
            local _, rhs = stage.extents(variant)
            if not can_stage(variant, job) then
                return { "direct" }
            end
            return rhs <= 32 and { "direct", "staged" } or rhs <= 64 and { "staged", "direct" } or { "staged" }
        end,
        refuse = function(variant, job)
            if variant.store == "staged" and not can_stage(variant, job) then
                return "store=staged needs wgmma or tcgen05, a 16-bit D and a multiple of 16 columns; "
                    .. "if gated, of 32 and swap=0; with swap=1 and a plain aligned D, of 8"
            end
            return nil
        end,
    }
end

---@param variant Variant
---@param job Job
---@param shape TmaShape
---@param memory TmaMemory
---@param may_defer boolean
---@return Staging
function M.staging(variant, job, shape, memory, may_defer)
    local width, folded = shape.subtile_width, job.problem.gated and 2 or 1
    local by_tma = suits_tma(job)
    local unheld = shape.subtiles - (variant.hold or 0)
    local burst = unheld <= 2 and 1 or unheld <= memory.buffers and unheld or memory.buffers // 2
    return {
        width = width,
        rows = shape.swapped and width or 16,
        columns = shape.swapped and 16 or width // folded,
        buffers = memory.buffers,
        offset = memory.ring_bytes,
        joins = job.problem.d.alignment < 16 and memory.buffers == 2,
        by_tma = by_tma,
        defers = by_tma and may_defer,
        burst = by_tma and math.max(burst, 1) or 1,
    }
end

--- The program's arithmetic, its reductions and the stores of its other matrices.
---@param variant Variant
---@param job Job
---@return number microseconds for one tile
function M.predict_program(variant, job)
    local program = job.problem.epilogue
    local time = #program.matrices / costs.other_matrix_rate
    for _, step in ipairs(program.steps) do
        time = time + (step.kind == "call" and 1 / program.span / costs.epilogue_call_rate or 0)
    end
    for _, output in ipairs(program.reductions) do
        local is_in_lanes = (output.columns ~= false) == (variant.swap == 1)
        time = time + 1 / (is_in_lanes and costs.reducing_in_lanes_rate or costs.reducing_across_lanes_rate)
    end
    return time * variant.tile.m * variant.tile.n
end

--- Straight from registers, each batch of fragments waits for its own part of the matrices that it reads. Any
--- main loop waits for the first.
---@param variant Variant
---@param job Job
---@param shape TmaShape
---@return number microseconds
local function loading_time(variant, job, shape)
    if variant.store == "staged" or epilogue.matrix_inputs(job) == 0 then
        return 0
    end
    local batches = shape.row_blocks * shape.column_blocks / epilogue.direct_batch(job, shape, true)
    return (batches - 1) * (shape.swapped and costs.scattered_input_latency or costs.wide_input_latency)
end

--- The time to write one tile, but for its program's.
---@param variant Variant
---@param job Job
---@param shape TmaShape
---@return number microseconds
function M.predict(variant, job, shape)
    local rate = costs.hopper_scattered_rate
    if variant.store == "staged" then
        local row_elements = shape.swapped and 16 or shape.subtile_width
        rate = job.problem.d.alignment == 16 and costs.hopper_staged_rate or costs.hopper_unaligned_rate
        rate = rate / (1 + costs.hopper_short_rows / row_elements)
    elseif shape.stores_vectors then
        rate = job.target.warpgroup_instruction and rate or costs.tma_sync_store_rate
    elseif variant.swap == 0 and job.problem.d.alignment > job.problem.d.dtype.bytes then
        rate = costs.direct_store_rate
    end
    rate = rate * (job.problem.d.dtype.bytes > 2 and costs.hopper_wide_store or 1)
    local elements = variant.tile.m * variant.tile.n
    local storing = job.problem.epilogue.d and elements / rate or 0
    return costs.hopper_tile_latency + loading_time(variant, job, shape) + storing
end

return M
