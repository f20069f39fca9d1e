--- How the pieces of a split-K or Stream-K tile are summed. No reduction waits for a CTA that may not have started,
--- and each adds in a fixed order.
local grids = require("gpu.grid")
local parts = require("engine.parts")
local util = require("lib.util")

---@class Reduction
---@field name string
---@field least_compiler? integer the first version that has its instructions, such as 1201 for 12.1
---@field source Template defines `bool reduce(params, work, warp, accumulator)`: true where the whole sum now is
---@field registers? integer that it needs beside the sums
---@field suits? fun(pieces: integer): boolean whether it is worth trying on tiles of so many pieces
---@field refuse? fun(variant: Variant, job: Job): string?
---@field cluster_size? fun(variant: Variant): integer
---@field inbox_bytes? fun(variant: Variant, sums: Sums, job: Job): integer shared memory, over the main loop's;
--- or at `own_inbox`, if that is set, in which case the source also defines `set_up_inbox()`
---@field recipe? fun(recipe: Recipe, plan: GpuPlan, counts: Counts): Kernel? a kernel to run after the main one
---@field predict fun(load: Load, tile_bytes: integer, costs: table): number microseconds

local M = {}

---@type Reduction
local none = {
    name = "none",
    source = "reductions/none.cu",
    predict = function()
        return 0
    end,
}

---@param variant Variant
---@return Reduction
function M.of(variant)
    return variant.reduce and parts("reductions").named[variant.reduce] or none
end

---@type Parameter
M.parameter = {
    name = "reduce",
    values = parts("reductions").names,
    choices = function(variant, job)
        local pieces = variant.scheduler.load(variant, grids.of(variant, job)).pieces --[[@as integer]]
        return util.filter(M.parameter.values, function(name)
            local suits = parts("reductions").named[name].suits
            return not suits or suits(pieces)
        end)
    end,
    refuse = function(variant, job)
        local refuse = M.of(variant).refuse
        return refuse and refuse(variant, job)
    end,
}

return M
