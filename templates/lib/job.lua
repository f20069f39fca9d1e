--- A job is one problem on one machine, with every name looked up in its table.
local activations = require("tables.activations")
local dtypes = require("tables.dtypes")
local refuse = require("lib.refuse")
local targets = require("tables.targets")
local util = require("lib.util")

---@class Matrix
---@field name string
---@field dtype DataType
---@field transposed boolean

---@class Input: Matrix
---@field axis "m"|"n" its dimension other than k
---@field k_major boolean k runs along its stored rows
---@field rows string the names of its stored dimensions
---@field columns string
---@field alignment integer bytes
---@field constant boolean

---@class Job
---@field m integer the m to rank for; a kernel must serve any other too
---@field m_high integer the top of its range
---@field n integer
---@field k integer
---@field batch integer
---@field a Input
---@field b Input
---@field c Matrix|false
---@field d { dtype: DataType, alignment: integer }
---@field bias Matrix|false transposed: one value for each row
---@field activation Activation|false
---@field workspace integer|false the most scratch that a kernel may use
---@field target Target
---@field sms integer
---@field memory_rate number bytes a microsecond

local M = {}

---@param rows table<string, any>
---@param name string
---@param what string
---@return any
local function look_up(rows, name, what)
    return rows[name]
        or refuse.invalid("there is no %s '%s'; there are: %s", what, name, table.concat(util.sorted_keys(rows), " "))
end

---@param fields table<string, any>
---@param target Target
local function check_types(fields, target)
    local supported = fields.a == fields.b and util.index_of(target.inputs, fields.a) ~= nil
    for _, name in ipairs({ "c", "d", "bias" }) do
        supported = supported and (fields[name] == "none" or dtypes[fields[name]] ~= nil)
    end
    if not supported then
        refuse.unsupported(
            "%s has no kernel for a=%s, b=%s, c=%s, d=%s, bias=%s: a and b must be the same one of %s; "
            .. "c, d and the bias may each be %s",
            target.name,
            fields.a,
            fields.b,
            fields.c,
            fields.d,
            fields.bias,
            table.concat(target.inputs, " "),
            table.concat(util.sorted_keys(dtypes), " ")
        )
    end
end

---@param fields table<string, any>
---@param name "a"|"b"
---@return Input
local function input(fields, name)
    local axis = name == "a" and "m" or "n"
    local transposed = fields.layout:match(name == "a" and "^t" or "t$") ~= nil
    local k_major = transposed == (name == "b")
    return {
        name = name,
        dtype = dtypes[fields[name]],
        transposed = transposed,
        axis = axis,
        k_major = k_major,
        rows = k_major and axis or "k",
        columns = k_major and "k" or axis,
        alignment = math.tointeger(tonumber(fields["align-" .. name])) or 1,
        constant = fields.constant:find(name, 1, true) ~= nil,
    }
end

---@param fields table<string, any>
---@param name string
---@param transposed boolean
---@return Matrix|false
local function addend(fields, name, transposed)
    return fields[name] ~= "none" and { name = name, dtype = dtypes[fields[name]], transposed = transposed }
end

---@param fields table<string, any> the problem's text form
---@param machine { target: string, sms: integer, memory_bytes_per_second: integer } zero: a typical device's
---@return Job
function M.new(fields, machine)
    local target = look_up(targets, machine.target, "target")
    check_types(fields, target)
    return {
        m = fields.m,
        m_high = fields.m_high,
        n = fields.n,
        k = fields.k,
        batch = tonumber(fields.batch),
        a = input(fields, "a"),
        b = input(fields, "b"),
        c = addend(fields, "c", fields["c-layout"] == "t"),
        d = { dtype = dtypes[fields.d], alignment = tonumber(fields["align-d"]) },
        bias = addend(fields, "bias", fields["bias-per"] == "row"),
        activation = fields.activation ~= "none" and look_up(activations, fields.activation, "activation"),
        workspace = tonumber(fields.workspace) or false,
        target = target,
        sms = machine.sms > 0 and machine.sms or target.typical.sms,
        memory_rate = machine.memory_bytes_per_second > 0 and machine.memory_bytes_per_second / 1e6
            or target.typical.memory_rate,
    }
end

return M
