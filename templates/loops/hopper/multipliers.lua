--- The ways in which a consumer gets from a stage to its sums. Each is a `Multiplier` in C++, and what it costs.
local costs = require("tables.costs")

--- Operands are named as wgmma has them: the lhs along its rows, and the rhs along its columns.
---@class Multiplier
---@field source string
---@field promotes? boolean it adds wgmma's sums to the total in batches
---@field narrows? boolean it can choose a width of wgmma in each step, which has measured slower with packed weights
---@field by_warps? boolean each warp loads its own blocks, for an instruction of its own
---@field box_source? string how it then multiplies 128 bytes of k
---@field is_pipelined? boolean that leaves its last blocks to be multiplied with the next box
---@field lhs_source string the template that loads the lhs
---@field lhs_in_registers? boolean so B must be the lhs, and each CTA loads its own
---@field refuse_few_rows? string why it cannot take an lhs of under 64
---@field registers fun(lhs: StageOperand, rhs: StageOperand, row_blocks: integer, batch_depth: integer): integer
---@field slowdown? fun(variant: Variant, job: Job, shape: HopperShape): number of the multiplies themselves
---@field other_work? fun(variant: Variant, job: Job, shape: HopperShape): number, number a step's time and latency

local M = {}

local BY_TENSOR_MAP = "loops/tma/operand.cu"

---@type Multiplier
local plain = {
    source = "loops/hopper/plain.cu",
    narrows = true,
    lhs_source = BY_TENSOR_MAP,
    registers = function()
        return 0
    end,
}

---@type Multiplier
local promoting = {
    source = "loops/hopper/promoting.cu",
    promotes = true,
    lhs_source = BY_TENSOR_MAP,
    registers = function(_, rhs)
        local scales = rhs.span == 1 and rhs.extent // 4 or rhs.scales
        return rhs.extent // 2 + math.max(scales - 3, 0)
    end,
    other_work = function(variant, job, shape)
        local rows, depth = math.max(shape.lhs.extent, 64), variant.tile.k
        local time = rows * shape.rhs.extent * depth / 64 / costs.hopper_promotion_rate
        local each = job.problem.block_scaled and costs.hopper_scaling_latency or costs.hopper_promotion_latency
        return time * (shape.rhs.span == 1 and costs.hopper_column_scales or 1),
            costs.hopper_promotion_step + depth // 64 * shape.row_blocks * each
    end,
}

---@type Multiplier
local dequantising = {
    source = "loops/hopper/dequantising.cu",
    lhs_source = "loops/hopper/weights.cu",
    lhs_in_registers = true,
    refuse_few_rows = "packed weights come in panels of 64 channels",
    registers = function(lhs, _, row_blocks, batch_depth)
        return row_blocks * (batch_depth // 2 + lhs.storage.block_registers)
    end,
    other_work = function(variant, _, shape)
        local depth = variant.tile.k
        return shape.lhs.storage.dequantise_time(shape.lhs.extent * depth),
            costs.hopper_dequantise_step + depth // shape.batch_depth * costs.hopper_dequantise_latency
    end,
}

---@param box_source string
---@param registers fun(lhs: StageOperand, rhs: StageOperand, row_blocks: integer): integer
---@return Multiplier
local function by_warps(box_source, registers)
    return {
        source = "loops/hopper/by_warps.cu",
        box_source = box_source,
        lhs_source = BY_TENSOR_MAP,
        by_warps = true,
        refuse_few_rows = "warps that load their own blocks need at least 64 rows",
        registers = registers,
        -- Loads take the issue slots of multiplies, and a warp scheduler with one warp is idle while that waits. Lanes'
        -- own multiply-adds fill most of those waits.
        slowdown = function(variant, job, shape)
            local loads = 1 / shape.row_blocks + 1 / shape.column_blocks
            local instruction = job.target.warpgroup_instruction and 1 or costs.tma_sync_math
            local per_sum = 1 / shape.lhs.extent + 1 / shape.rhs.extent
            local transposed = variant.transpose == 1 and costs.transposed_math + costs.transposing * per_sum or 1
            local alone = job.view.instruction.by_lanes and 1.04 or 1.15
            return instruction * transposed * (1 + loads / 4) * (variant.consumers == 1 and alone or 1)
        end,
    }
end

local plain_by_warps = by_warps("loops/hopper/by_warps/plain.cu", function(_, _, row_blocks)
    return 8 * row_blocks + 24
end)

local pipelined_by_warps = by_warps("loops/hopper/by_warps/pipelined.cu", function(_, _, row_blocks)
    return 16 * row_blocks + 16
end)
pipelined_by_warps.is_pipelined = true

local transposing_by_warps = by_warps("loops/hopper/by_warps/transposing.cu", plain_by_warps.registers)

local promoting_by_warps = by_warps("loops/hopper/by_warps/promoting.cu", function(_, rhs, row_blocks)
    return 26 * row_blocks + 24 + rhs.extent // 4 + (rhs.span == 1 and rhs.extent // 4 or rhs.scales)
end)

local microscaled_by_warps = by_warps("loops/hopper/by_warps/microscaled.cu", function(_, rhs, row_blocks)
    return 9 * row_blocks + 24 + rhs.extent // 8
end)

---@param job Job
---@param variant? Variant
---@return Multiplier
function M.of(job, variant)
    local view = job.view
    if variant and variant.transpose == 1 then
        return transposing_by_warps
    elseif view.by_warps and not view.instruction.by_lanes then
        return pipelined_by_warps
    elseif view.by_warps or not job.target.warpgroup_instruction then
        return view.microscales and microscaled_by_warps or view.promotes and promoting_by_warps or plain_by_warps
    end
    return view.b.storage.dequantised and dequantising or view.promotes and promoting or plain
end

return M
