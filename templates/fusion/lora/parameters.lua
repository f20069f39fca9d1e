--- The parameters that a main loop may offer for LoRA. Each asks the loop only what it cannot know itself.
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local util = require("lib.util")

---@class FusingLoop
---@field has_b_in_columns fun(variant: Variant): boolean B lies along the matrix instruction's columns
---@field most_columns integer of that instruction
---@field needs_fusing fun(variant: Variant, job: Job): boolean the tile is worth trying only with `fuse=1`

local M = {}

local MOST_MIXED_ROWS = 512 -- more are prompts, whose rows come in runs

--- `fuse`: LoRA needs no first kernel, because every tile shrinks its own rows of A beside its sums.
---@param loop FusingLoop
---@return Parameter
function M.fuse(loop)
    return {
        name = "fuse",
        values = { 1, 0 },
        applies = function(variant, job)
            return loop.has_b_in_columns(variant) and lora.can_fuse(job)
        end,
        choices = function(variant, job)
            return loop.needs_fusing(variant, job) and { 1 } or { 1, 0 }
        end,
        refuse = function(variant, job)
            if variant.tile.n + lora.extra_columns(variant, job) > loop.most_columns then
                return ("with fuse=1 the tile's n and the rank cannot come to more than %d"):format(loop.most_columns)
            end
            return nil
        end,
    }
end

--- `shrink`: the first kernel runs before the main one, or with PDL beside it until the epilogue. Then the main one
--- cannot start until all earlier ones have ended.
---@param reads_inputs_in_place fun(job: Job): boolean whether the loop needs no kernel of its own that copies them
---@return Parameter
function M.shrink(reads_inputs_in_place)
    return {
        name = "shrink",
        values = { "beside", "before" },
        refinement = true,
        applies = function(variant, job)
            return job.problem.lora and variant.fuse ~= 1 and variant.overlap ~= "off" and reads_inputs_in_place(job)
        end,
    }
end

--- `expand`: where rows that have adapters of their own meet `up`. A kernel takes matrix instructions for rows in any
--- order, and its terms pass through memory. The epilogue takes them only for neighbours that share an adapter.
---@type Parameter
M.expand = {
    name = "expand",
    values = { "epilogue", "kernel" },
    refinement = true,
    applies = function(_, job)
        return job.problem.lora and job.problem.lora.slots > 0 and not job.problem.batch_invariant
    end,
    choices = function(_, job)
        local rows = job.problem.m_high
        if rows == 1 or rows > MOST_MIXED_ROWS then
            return { "epilogue" }
        end
        return { "kernel", "epilogue" }
    end,
}

--- `ahead`: the L2 prefetch distance, in cache lines of each row and piece of B. The first kernel prefetches them, to
--- keep memory busy until the main one starts.
---@param can_prefetch_b fun(job: Job): boolean
---@return Parameter
function M.ahead(can_prefetch_b)
    return {
        name = "ahead",
        values = util.range(0, 32),
        refinement = true,
        applies = function(variant, job)
            return lora.runs_beside(variant) and can_prefetch_b(job)
        end,
        choices = function(variant, job)
            local rows = job.estimate.n * (variant.split or 1)
            local lines = math.min(kernel.BYTES_IN_FLIGHT * job.sms // (128 * rows), 16)
            return lines > 0 and job.estimate.m <= 256 and { 2 * lines, lines, 0 } or { 0 }
        end,
    }
end

return M
