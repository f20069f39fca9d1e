--- A problem's epilogue: the caller's program, or else the built-in one.
local StepList = require("epilogue.steps")
local built_in = require("epilogue.built_in")
local dtypes = require("tables.dtypes")
local reducers = require("tables.reducers")
local refuse = require("lib.refuse")
local util = require("lib.util")

---@class EpilogueOperand: Operand
---@field has_rows boolean it has a value for each row
---@field columns "n"|"n/2"|false
---@field is_matrix boolean
---@field transposed boolean
---@field range? string[] of an input's test data
---@field values Step[] of an output: for each column of the span
---@field is_half boolean of an output: those are one value, for the pair
---@field reducer? string of a reduction: its row in tables/reducers.lua
---@field identity? string and that row's

---@class Program
---@field is_callers boolean
---@field type DataType that it computes in
---@field span 1|2 the adjacent columns that are worked out together
---@field steps Step[]
---@field inputs EpilogueOperand[]
---@field outputs EpilogueOperand[] all of them
---@field d EpilogueOperand|false
---@field matrices EpilogueOperand[] the other outputs that are not reductions
---@field reductions EpilogueOperand[]
---@field reducing_warps integer in a CTA of the kernels that finish those
---@field named table<string, EpilogueOperand>

local M = {}

---@param fields table<string, any>
---@return Node[]
local function nodes_of(fields)
    local nodes = {}
    for place, given in ipairs(fields.nodes) do
        nodes[place] = util.merge(given, { arguments = {} })
        for position, argument in ipairs(given.arguments) do
            nodes[place].arguments[position] = nodes[argument]
        end
    end
    return nodes
end

---@param operand Operand
---@param shape string as a declaration has it
---@param transposed boolean
---@return EpilogueOperand
local function shaped(operand, shape, transposed)
    local has_rows, columns = shape:find("m") ~= nil, shape:match("n[/2]*") or false
    local declared = operand.declared or {}
    return util.merge(operand, {
        has_rows = has_rows,
        columns = columns,
        is_matrix = has_rows and columns ~= false,
        transposed = transposed,
        range = declared.low and { declared.low, declared.high },
    })
end

---@param output EpilogueOperand
---@param call Node
---@param fields table<string, any>
---@return Node reduced
local function take_reducer(output, call, fields)
    output.reducer = call.name:match("_(.*)")
    local reducer = reducers[output.reducer]
    if not reducer then
        local message = "the epilogue calls %s: a reduction is row_, column_ or all_, and then one of: %s"
        refuse.invalid(message, call.name, table.concat(util.sorted_keys(reducers), " "))
    elseif output.dtype.name == "i32" then
        refuse.unsupported("the epilogue's %s is computed in f32, so its output cannot be i32", call.name)
    elseif fields.groups ~= "0" and not output.has_rows then
        refuse.unsupported("the epilogue calls %s, but a grouped product can reduce only each row", call.name)
    elseif fields["batch-invariant"] == "yes" and not reducer.has_one_order then
        refuse.unsupported("the epilogue's %s is not batch-invariant: its order depends on the tile", call.name)
    end
    output.identity = reducer.identity
    return call.arguments[1]
end

---@param program Program
---@param list StepList
---@param output EpilogueOperand
---@param node Node
local function assign(program, list, output, node)
    local wants_integer = output.dtype.name == "i32" and program.is_callers
    output.values, output.is_half = {}, output.columns == "n/2" or node.is_half == true
    for side = 0, program.span - 1 do
        local value = list:value(node, side)
        if wants_integer and not value.is_integer then
            refuse.invalid("an output of the epilogue is i32, but its value is not an index, an i32 or a comparison")
        end
        output.values[side + 1] = wants_integer and value or list:as_real(value)
    end
end

---@param fields table<string, any> the problem's text form
---@param operands table<integer|string, Operand>
---@return Program
function M.new(fields, operands)
    local is_callers, nodes = fields.epilogue ~= "none", nodes_of(fields)
    local built_in_d, shapes = built_in(fields)
    local program = {
        is_callers = is_callers,
        type = (fields.d == "i32" or fields.d == "f64") and dtypes[fields.d] or dtypes.f32,
        span = fields.pairs_columns and 2 or 1,
        inputs = {},
        outputs = {},
        matrices = {},
        reductions = {},
        reducing_warps = 4,
        named = {},
    }
    for _, operand in ipairs(operands) do
        local shape = operand.declared and operand.declared.shape or shapes[operand.name]
        if shape then
            program.named[operand.name] = shaped(operand, shape, operand.name == "c" and fields["c-layout"] == "t")
            table.insert(operand.is_output and program.outputs or program.inputs, program.named[operand.name])
        end
    end
    local list = StepList.new(program.named, is_callers)
    for _, output in ipairs(program.outputs) do
        local node = output.declared and nodes[output.declared.node] or built_in_d
        assign(program, list, output, output.is_matrix and node or take_reducer(output, node, fields))
        if output.name ~= "d" then
            table.insert(output.is_matrix and program.matrices or program.reductions, output)
        end
    end
    program.steps, program.d = list.steps, program.named.d or false
    return program
end

return M
