--- Gating where the first half of B's columns are gates, and the second their ups. A main loop knows only pairs. It
--- loads the halves interleaved where it can. Elsewhere it multiplies ungated, and a last kernel applies the gates.
local dtypes = require("tables.dtypes")
local functions = require("epilogue.functions")
local refuse = require("lib.refuse")
local util = require("lib.util")

---@class Gate
---@field activation Function|false
---@field dtype DataType of its result

---@class HalvesFusion: Fusion
local M = { name = "halves" }

function M.registers()
    return 0
end

--- Only B may have anything for each column. A buffer load could not reach from one half to the other.
---@param fields table<string, any>
---@param target Target
---@return boolean
local function can_interleave(fields, target)
    local b = dtypes[fields.b]
    local is_by_rows = fields.layout:sub(2) == "t" and fields["align-b"] == "16" and fields.k * b.bits % 128 == 0
    local is_plain = (fields["scale-b"] == "none" or fields["scale-b"] == "tensor") and b.bits >= 8
        and fields.microscaling == "none" and not (fields.b == "f32" and fields.math == "3xf16")
    local is_alone = fields.bias == "none" and fields.c == "none" and fields.rank == "0"
    return target.kind == "gpu" and not target.buffer_format and fields.k > 0 and is_by_rows and is_plain and is_alone
end

--- The problem that the main loop gets, with `interleaves_b` or a `gate`.
---@param fields table<string, any> the text form of a problem that is gated in halves
---@param target Target
---@return table<string, any>
function M.lower(fields, target)
    if can_interleave(fields, target) then
        return util.merge(fields, { gating = "pairs", interleaves_b = true })
    end
    local operands = {}
    for place, operand in ipairs(fields.operands) do
        operands[place] = operand.name == "d" and util.merge(operand, { type = "f32" }) or operand
    end
    local activation = fields.activation ~= "none"
        and refuse.look_up(functions.activations(), fields.activation, "activation")
    return util.merge(fields, {
        gate = { activation = activation, dtype = dtypes[fields.d] },
        gating = "none",
        pairs_columns = false,
        activation = "none",
        d = "f32",
        ["align-d"] = "16",
        operands = operands,
    })
end

--- Gives D's name to the ungated product, in scratch.
---@param recipe Recipe
---@param job Job
---@return Kernel
function M.add_to_recipe(recipe, job)
    local problem = job.problem
    local lines = problem.groups and "m" or "batch * m"
    for _, part in ipairs({ "", "_ld", "_stride" }) do
        recipe:value("gated" .. part, "d" .. part)
    end
    recipe:matrix(problem.gate.dtype.storage, "gated")
    recipe:value("d_ld", "ceil_div(n, 32) * 32")
    recipe:value("d_stride", problem.groups and "0" or "m * d_ld")
    recipe:scratch("d", lines .. " * d_ld * 4")
    recipe:value("row_blocks", "ceil_div(n // 2, %d)", problem.pass_columns)
    recipe:argument("int", "row_blocks")
    return { name = "gate_halves", grid = lines .. " * row_blocks", threads = problem.pass_threads }
end

return M
