--- The `hopper` main loop: warp-specialised. A producer warp fills a ring of pipeline stages by TMA, and consumer
--- warpgroups multiply them with wgmma.
local costs = require("tables.costs")
local geometry = require("loops.hopper.geometry")
local groups = require("fusion.groups")
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local model = require("gpu.model")
local pipeline = require("loops.hopper.pipeline")
local realign = require("loops.hopper.realign")
local tiling = require("loops.hopper.tiling")

---@class HopperPlan: GpuPlan, HopperShape, HopperMemory
---@field lhs_in_registers boolean
---@field staging Staging|false
---@field early "a"|"b" the input that a stage loads first, and that may be loaded before the previous kernel ends
---@field late "a"|"b"
---@field realigned InputView[]
---@field warms boolean idle threads prefetch B into L2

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
    by_warpgroups = true,
}

function M.refuse(job, _)
    if not job.target.warpgroup_instruction then
        return "hopper needs sm_90a"
    elseif job.view.widens then
        return "wgmma reads shared memory as it is, and these inputs must be widened"
    elseif groups.misalign_tiles(job) then
        return "a box must start on 16 bytes, which a group of a transposed A need not"
    end
    return job.view.k == 0 and "a tensor map cannot be empty" or nil
end

---@param variant Variant
---@param job Job
---@return boolean
function M.two_can_share_an_sm(variant, job)
    return variant.scheduler.whole_tiles and geometry.of(variant, job).two_fit_in_registers
end

function M.plan(variant, job)
    local shape = geometry.of(variant, job)
    local memory = geometry.shared_memory(variant, job, variant.stages)
    local early = geometry.early_input(job) or job.view.b
    local staging = variant.store == "staged" and geometry.staging(variant, job, memory)
    return kernel.plan(variant, job, shape, memory, {
        instruction = job.view.by_warps and job.view.instruction or job.target.warpgroup_instruction,
        uses_tma = true,
        lhs_in_registers = shape.multiplier.lhs_in_registers or false,
        staging = staging,
        batch_fragments = staging and staging.width // job.view.instruction.n or nil,
        early = early.name,
        late = early == job.view.b and "a" or "b",
        realigned = realign.inputs(job),
        warms = variant.warm ~= nil,
    })
end

--- A map of a matrix whose address and strides are the recipe's values of that name.
---@param matrix string
---@param columns string
---@param rows string
---@param box integer[]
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

--- wgmma ignores the last 13 bits of an f32, which would shrink every result. So TMA rounds them first.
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

---@param plan HopperPlan
function M.recipe(plan)
    return kernel.recipe(plan, function(recipe, job)
        local preparation = realign.recipe(recipe, job)
        for _, operand in ipairs({ plan.lhs, plan.rhs }) do
            local name = operand.name
            local function map_of(matrix, columns, rows, box_rows)
                return tensor_map(matrix, columns, rows, { operand.box[1], box_rows or operand.box[2] }, operand.boxes)
            end
            if not operand.storage.dequantised then
                local map = map_of(realign.source_of(operand), operand.columns, operand.rows)
                map = job.problem.k_grouped and by_stretches(map) or map
                map.interleaves_halves = name == "b" and job.problem.interleaves_b or nil
                recipe:map(name .. "_map", job.view.rounds_to_tf32 and rounding_to_tf32(map) or map)
                recipe:argument("int", name .. "_batch_step", ("min(%s_stride, 1)"):format(name))
            end
            lora.add_tensor_maps(recipe, plan, operand, map_of)
            recipe:argument("int", name .. "_evict_first", plan.variant.evict == name and 1 or 0)
        end
        if plan.staging and plan.staging.by_tma then
            local columns = job.problem.gated and "n // 2" or "n"
            recipe:map("d_map", tensor_map("d", columns, "m", { plan.staging.columns, plan.staging.rows }, 1))
        end
        if plan.warms then
            recipe:matrix("const uint16", "b")
            recipe:argument("int", "warm", plan.variant.warm)
        end
        return preparation
    end)
end

---@param variant Variant
---@param job Job
---@return number microseconds for each of a tile's elements
local function reducing_time(variant, job)
    local time = 0
    for _, output in ipairs(job.problem.epilogue.reductions) do
        local is_in_lanes = (output.columns ~= false) == (variant.swap == 1)
        time = time + 1 / (is_in_lanes and costs.reducing_in_lanes_rate or costs.reducing_across_lanes_rate)
    end
    return time
end

--- The time to write one tile.
---@param variant Variant
---@param job Job
---@return number
local function store_time(variant, job)
    local rate = costs.hopper_scattered_rate
    if variant.store == "staged" then
        local shape = geometry.of(variant, job)
        local row_elements = shape.swapped and 16 or shape.subtile_width
        rate = job.problem.d.alignment == 16 and costs.hopper_staged_rate or costs.hopper_unaligned_rate
        rate = rate / (1 + costs.hopper_short_rows / row_elements)
    elseif variant.swap == 0 and job.problem.d.alignment > job.problem.d.dtype.bytes then
        rate = costs.direct_store_rate
    end
    rate = rate * (job.problem.d.dtype.bytes > 2 and costs.hopper_wide_store or 1)
    local elements = variant.tile.m * variant.tile.n
    local storing = job.problem.epilogue.d and elements / rate or 0
    return costs.hopper_tile_latency + storing + elements * reducing_time(variant, job)
end

--- The share of that time for which the tensor cores stand idle, if another tile follows.
---@param variant Variant
---@param shape HopperShape
---@return number
local function exposed_share(variant, shape)
    if variant.schedule == "ping-pong" then
        return costs.hopper_hidden_store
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
    math_time = math_time * (multiplier.slowdown and multiplier.slowdown(variant, shape) or 1)
    -- Each instruction reads its own 64 rows and all the columns; TMA writes the stage.
    local shared_bytes = rows // 64 * (64 + columns) * depth * 2 + shape.stage_bytes
    local store = store_time(variant, job)
    local exposed = exposed_share(variant, shape)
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
        tile = store * exposed,
        once = store * (1 - exposed) + realign.predict(job),
        bytes_in_flight = (variant.stages - 1) * shape.stage_bytes,
        ctas_per_sm = geometry.shared_memory(variant, job, variant.stages).ctas_per_sm,
    })
end

return M
