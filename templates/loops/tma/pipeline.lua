--- The TMA pipeline, which the warp-specialised main loops share: a producer warp fills a ring of stages, and other
--- warps multiply them. This is its part of a loop's plan, and its recipe.
local epilogue = require("epilogue.registers")
local groups = require("fusion.groups")
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local memories = require("loops.tma.memory")
local next_weights = require("loops.tma.next_weights")
local output = require("loops.tma.output")
local realign = require("loops.tma.realign")
local scale_tile = require("formats.microscales.tiles").TILE
local stage = require("loops.tma.stage")

---@class TmaPlan: GpuPlan, TmaShape, TmaMemory
---@field staging Staging|false
---@field early "a"|"b" the input that a stage loads first, and that may be loaded before the previous kernel ends
---@field late "a"|"b"
---@field realigned InputView[]
---@field next_run_bytes? integer if it prefetches the next call's weights
---@field defers_stores? boolean D's last burst may leave during the next tile
---@field skews integer the copies of the main loop, one for each place in a block of scales at which a tile can begin
---@field warms boolean idle threads prefetch B into L2

local M = {}

--- Why the job's inputs cannot come by TMA, if they cannot.
---@param job Job
---@return string? reason
function M.refuse(job)
    if job.view.widens then
        return "TMA leaves its inputs as they are, and these must be widened"
    elseif groups.misalign_tiles(job) then
        return "a box must start on 16 bytes, which a group of a transposed A need not"
    end
    return job.view.k == 0 and "a tensor map cannot be empty" or nil
end

---@param variant Variant
---@param job Job
---@param shape TmaShape
---@param own table the rest of a LoopPlan
---@return TmaPlan
function M.plan(variant, job, shape, own)
    local memory = memories.of(variant, job, shape, variant.stages)
    local early = stage.early_input(job) or job.view.b
    local staging = variant.store == "staged" and output.staging(variant, job, shape, memory, own.defers_stores == true)
    return kernel.plan(variant, job, shape, memory, {
        uses_tma = true,
        skews = 1,
        staging = staging,
        streams_d = job.problem.d.dtype.bytes == 4 and epilogue.matrix_inputs(job) > 0,
        early = early.name,
        late = early == job.view.b and "a" or "b",
        realigned = realign.inputs(job),
        warms = variant.warm ~= nil,
    }, own) --[[@as TmaPlan]]
end

--- A map of a matrix whose address and strides are the recipe's values of that name.
---@param matrix string
---@param columns string
---@param rows string
---@param box [integer, integer|string]
---@param boxes integer that lie side by side in a stage
---@return TensorMap
local function tensor_map(matrix, columns, rows, box, boxes)
    return {
        address = matrix,
        size = { columns, rows, ("max(batch * min(%s_stride, 1), 1)"):format(matrix) },
        stride = { matrix .. "_ld * 2", ("max(%s_stride, 8) * 2"):format(matrix) },
        element_bytes = 2,
        box = box,
        swizzle = box[1] * 2,
        promotion = boxes > 1 and 128 or 256, -- memory is quickest in runs of 256 bytes
    }
end

--- The tensor cores ignore the last 13 bits of an f32, which would shrink every result. So TMA rounds them first.
---@param map TensorMap in words
---@return TensorMap
local function rounding_to_tf32(map)
    map.size[1], map.box = map.size[1] .. " // 2", { map.box[1] // 2, map.box[2] }
    map.element_bytes, map.rounds_to_tf32 = 4, true
    return map
end

--- TMA knows where a map begins, but not where a stretch of k does. So plane e of this one begins at row e, and a
--- stretch's first step begins so far before its plane that its last ends with it. What lies before reads as zeros.
---@param map TensorMap of a matrix whose rows are the steps of k
---@return TensorMap
local function by_stretches(map)
    map.size[3], map.stride[2] = "k + 1", map.stride[1]
    return map
end

--- TMA writes zeros for rows beyond the matrix at a quarter of the speed at which it loads. So the last rows, if they
--- are too few for a box, have a map of their own.
---@param recipe Recipe
---@param job Job
---@param operand StageOperand
local function add_input_maps(recipe, job, operand)
    local name, rows, box_rows = operand.name, operand.rows, operand.box[2]
    local function add(suffix, own_rows)
        local box = { operand.box[1], own_rows }
        local map = tensor_map(realign.source_of(operand), operand.columns, rows, box, operand.boxes)
        map = job.problem.k_grouped and by_stretches(map) or map
        map.interleaves_halves = name == "b" and job.problem.interleaves_b or nil
        recipe:map(name .. suffix, job.view.rounds_to_tf32 and rounding_to_tf32(map) or map)
    end
    if operand.trimmed and operand.k_major then
        add("_map", ("min(%s // %d, 1) * %d"):format(rows, box_rows, box_rows))
        add("_edge_map", ("%s %% %d"):format(rows, box_rows))
    else
        add("_map", box_rows)
    end
    recipe:argument("int", name .. "_batch_step", ("min(%s_stride, 1)"):format(name))
end

--- Each row of this map is one tile of scales.
---@param name string
---@param plan TmaPlan
---@return TensorMap
local function scale_tile_map(name, plan)
    local words, row_bytes = scale_tile.bytes // 2, ("scale_tiles_k * %d"):format(scale_tile.bytes)
    local rows = ("(batch - 1) * %s_scale_tile_step + %s_scale_tile_rows"):format(name, name)
    return {
        address = name .. "_scale_tiles",
        size = { tostring(words), "scale_tiles_k", rows },
        stride = { tostring(scale_tile.bytes), row_bytes },
        element_bytes = 2,
        box = { words, plan.scale_tiles_deep },
        swizzle = 0,
        promotion = 256,
    }
end

---@param plan TmaPlan
---@return Recipe
function M.recipe(plan)
    return kernel.recipe(plan, function(recipe, job)
        local preparation = realign.recipe(recipe, job)
        for _, operand in ipairs({ plan.lhs, plan.rhs }) do
            local name = operand.name
            local function map_of(matrix, columns, rows, box_rows)
                return tensor_map(matrix, columns, rows, { operand.box[1], box_rows or operand.box[2] }, operand.boxes)
            end
            if not operand.storage.dequantised then
                add_input_maps(recipe, job, operand)
            end
            if job.view.microscales then
                recipe:map(name .. "_scale_map", scale_tile_map(name, plan))
                recipe:argument("int", name .. "_scale_tile_step")
            end
            lora.add_tensor_maps(recipe, plan, operand, map_of)
            recipe:argument("int", name .. "_evict_first", plan.variant.evict == name and 1 or 0)
        end
        if plan.staging and plan.staging.by_tma then
            local columns = job.problem.gated and "n // 2" or "n"
            recipe:map("d_map", tensor_map("d", columns, "m", { plan.staging.columns, plan.staging.rows }, 1))
        end
        if plan.variant.stagger then
            recipe:argument("int", "stagger", plan.variant.stagger)
        end
        if plan.warms then
            if not job.view.b.storage.dequantised then
                recipe:matrix("const uint16", "b")
            end
            recipe:argument("int", "warm", plan.variant.warm)
        end
        if plan.next_run_bytes then
            next_weights.add_to(recipe)
        end
        return preparation
    end)
end

return M
