--- LoRA, as main loops see it. A first kernel shrinks A to the adapters' rank, and the epilogue of any main loop
--- expands that into D, unless the loop takes it as further steps of k. With `fuse=1` the main kernel does both.
local instructions = require("tables.instructions")
local shrink = require("fusion.lora.shrink")
local util = require("lib.util")

--- The names that LoRA gives a GPU kernel's templates.
---@class LoraPlan
---@field adapter_instruction Instruction|false
---@field shrinking Shrinking|false the first kernel, if there is one
---@field beside_shrink boolean the main kernel starts while that still runs
---@field expanding boolean the epilogue multiplies the shrunk rows by `up`
---@field expansion Expansion|false or it adds what a second kernel has made of them
---@field adapter_steps integer the steps of k in which the main loop does so instead
---@field fuses_adapter boolean the main loop multiplies `down` too, and there is no first kernel

---@class LoraFusion: Fusion
local M = { name = "lora" }

local FIRST_KERNEL_TIME = 1.5 -- microseconds
local FUSED_REGISTERS = 16

--- That expanding takes, where all of D has one adapter and where it has several.
---@type table<InputPath, { one: integer, several: integer }>
local EXPANDING_REGISTERS = {
    registers = { one = 16, several = 16 },
    shared = { one = 32, several = 32 },
    tma = { one = 32, several = 64 },
}

--- It must see the caller's A and k. Strides count 16-bit words on a GPU, and elements on the CPU.
---@param recipe Recipe
---@param job Job
function M.add_operands(recipe, job)
    local lora, type = job.problem.lora --[[@as Lora]], job.problem.a.dtype
    local on_gpu = job.target.kind == "gpu"
    local element, words = on_gpu and "uint16" or type.storage, on_gpu and type.bytes // 2 or 1
    for _, name in ipairs({ "lora_x", "lora_down", "lora_up" }) do
        local source = name == "lora_x" and "a" or name
        recipe:value(name .. "_start", "%s", source)
        recipe:value(name .. "_pitch", "%s_ld * %d", source, words)
        recipe:argument(("const %s *"):format(element), name, name .. "_start")
        recipe:argument("int64", name .. "_ld", name .. "_pitch")
        if name ~= "lora_x" and lora.slots > 0 then
            recipe:argument("int64", name .. "_stride", ("%s_stride * %d"):format(name, words))
        end
    end
    recipe:value("lora_k", "k * %d", words)
    recipe:argument("int", "lora_k")
    recipe:argument("int", "rank", lora.rank)
    recipe:argument("float", "lora_scale")
    if lora.slots > 0 then
        recipe:argument("int", "slots", lora.slots)
        recipe:argument("const int *", "lora_ids")
        recipe:argument("const int *", "lora_ranks")
        recipe:argument("const float *", "lora_scales")
    end
    for segment = 1, lora.segments - 1 do
        recipe:argument("int", "segment_" .. segment)
    end
end

--- Whether all of D has one adapter, whose rows of `up` are aligned and of the same kind as the rows of B.
---@param job Job
---@return boolean
local function resembles_b(job)
    local lora = job.problem.lora
    if not lora or lora.slots > 0 or lora.segments > 1 or job.problem.batch_invariant then
        return false
    end
    local is_as_given = not (job.problem.weights or job.view.in_words or job.problem.split_into)
    return job.view.b.k_major and is_as_given and lora.up_alignment == 16
end

--- Whether `down` can be multiplied as further rows of B, and `up` be read in pairs (fusion/lora/fused.cu).
---@param job Job
---@return boolean
function M.can_fuse(job)
    return resembles_b(job) and job.problem.lora.down_alignment == 16 and job.problem.lora.rank % 8 == 0
end

--- The steps of k in which the shrunk rows can follow A, and `up` follow B; 0 if they cannot.
---@param variant Variant
---@param job Job
---@return integer
local function adapter_steps(variant, job)
    local follows = variant.loop.takes_adapter_steps and variant.fuse ~= 1 and resembles_b(job) and job.view.a.k_major
    return follows and util.ceil_div(job.problem.lora.rank, variant.tile.k) or 0
end

--- The rows of `down` that the main loop multiplies beside a tile's rows of B.
---@param variant Variant
---@param job Job
---@return integer
function M.extra_columns(variant, job)
    return variant.fuse == 1 and job.problem.lora.rank or 0
end

--- Whether the main kernel starts while the first one still runs. Nothing can then be loaded ahead of that one.
---@param variant Variant
---@return boolean
function M.runs_beside(variant)
    return variant.shrink == "beside"
end

function M.registers(variant, job)
    if variant.fuse == 1 then
        return FUSED_REGISTERS
    elseif not job.problem.lora or adapter_steps(variant, job) > 0 then
        return 0
    end
    local lora, needed = job.problem.lora, EXPANDING_REGISTERS[variant.loop.input_path]
    return (lora.slots > 0 or lora.segments > 1) and needed.several or needed.one
end

---@param variant Variant
---@param job Job
---@return LoraPlan
function M.plan(variant, job)
    local lora, steps = job.problem.lora, adapter_steps(variant, job)
    local shrinking = lora and variant.fuse ~= 1 and shrink.tiling(job)
    local is_rounded = job.problem.rounds_to_tf32 or job.problem.split_into -- as the adapters must not be
    local instruction = job.view.by_warps and job.view.instruction or job.target.warp_instruction
    return {
        adapter_instruction = lora and (is_rounded and instructions.fma or instruction),
        shrinking = shrinking,
        beside_shrink = M.runs_beside(variant),
        expanding = shrinking and steps == 0,
        expansion = variant.expand == "kernel" and shrink.EXPANSION,
        adapter_steps = steps,
        fuses_adapter = variant.fuse == 1,
    }
end

--- The kernels to run just before the main one.
---@param recipe Recipe
---@param variant Variant
---@param job Job
---@return Kernel[]
function M.first_kernels(recipe, variant, job)
    if not job.problem.lora or variant.fuse == 1 then
        return {}
    elseif job.target.kind ~= "gpu" then
        return { shrink.on_cpu(recipe, job) }
    end
    local first = shrink.on_gpu(recipe, job, variant)
    return { first, variant.expand == "kernel" and shrink.expand_on_gpu(recipe, job) or nil }
end

--- Adds the tensor maps through which a main loop's adapter steps, or its extra columns, follow one of its inputs.
---@param recipe Recipe
---@param plan GpuPlan
---@param input InputView
---@param map_like_input fun(matrix: string, columns: string, rows: string, box_rows?: integer): TensorMap
function M.add_tensor_maps(recipe, plan, input, map_like_input)
    local lora = plan.job.problem.lora --[[@as Lora]]
    if plan.adapter_steps > 0 then
        local factor = input.name == "a" and "shrunk" or "lora_up"
        recipe:map(input.name .. "_adapter_map", map_like_input(factor, tostring(lora.rank), input.rows))
        recipe:argument("int", "own_steps", ("ceil_div(k, %d)"):format(plan.tile.k))
    elseif plan.fuses_adapter and input.name == "b" then
        recipe:map("down_map", map_like_input("lora_down", "k", tostring(lora.rank), lora.rank))
    end
end

---@param variant Variant
---@param job Job
---@return number microseconds
function M.predict(variant, job)
    if not job.problem.lora or variant.fuse == 1 then
        return 0
    end
    return FIRST_KERNEL_TIME + job.estimate.m * job.problem.k * job.problem.a.dtype.bytes / job.estimate.memory_rate
end

return M
