--- Builds a launch recipe, and with it the one struct that its kernels take, so that the two cannot disagree.
--- Expressions are text that the library evaluates at each launch; docs/database.md lists what they may use.
local util = require("lib.util")

---@class TensorMap
---@field address string
---@field size string[] three expressions, innermost first
---@field stride string[] two, in bytes
---@field element_bytes integer
---@field box [integer, integer|string] its columns, and its rows, which are 0 in a launch that does not use the map
---@field swizzle integer bytes
---@field promotion integer the bytes that L2 fetches at a time
---@field rounds_to_tf32? boolean the elements are f32, and TMA rounds them as it loads
---@field interleaves_halves? boolean rows arrive from the two halves of the matrix in turn

---@class Kernel
---@field name string
---@field grid string
---@field threads integer
---@field shared_bytes? integer
---@field cluster? integer
---@field dependent? boolean it may start before the kernel ahead has ended
---@field main? boolean the kernel that `resident` is about

---@class Recipe
---@field map_names string[]
---@field varying_maps table<string, true> those that some launches do not use
---@field members { type: string, name: string }[] of the struct, after its tensor maps
---@field private counter_count string
---@field private values string[][]
---@field private maps TensorMap[]
---@field private arguments string[][]
---@field private kernels Kernel[]
---@field private scratch_bytes string
local Recipe = {}
Recipe.__index = Recipe

local VERSION = 2
local SCRATCH_ALIGNMENT = 256
local LARGEST_I32 = (1 << 31) - 1

---@return Recipe
function Recipe.new()
    local recipe = { map_names = {}, members = {}, values = {}, maps = {}, arguments = {}, kernels = {} }
    recipe.varying_maps, recipe.scratch_bytes, recipe.counter_count = {}, "0", "0"
    return setmetatable(recipe, Recipe)
end

--- Names a value for later expressions. It hides any earlier one of that name; arguments see the last.
---@param name string
---@param format string
---@param ... any
function Recipe:value(name, format, ...)
    table.insert(self.values, { name, format:format(...) })
end

--- Adds a member to the struct: an int, a float or double (one of the call's factors), or anything of 64 bits.
--- Two parts may share one.
---@param c_type string
---@param name string
---@param expression? string|integer default: the value or input of that name
function Recipe:argument(c_type, name, expression)
    for _, member in ipairs(self.members) do
        if member.name == name then
            return
        end
    end
    local kind = ({ int = "i32", float = "f32", double = "f64" })[c_type] or "i64"
    table.insert(self.members, { type = c_type, name = name })
    table.insert(self.arguments, { kind, tostring(expression or name) })
end

--- Adds a `Divisor` (gpu/basics.cu) to the struct, and names its value.
---@param name string
---@param format string
---@param ... any
function Recipe:divisor(name, format, ...)
    self:value(name, format, ...)
    table.insert(self.members, { type = "Divisor", name = name })
    table.insert(self.arguments, { "i32", name })
    table.insert(self.arguments, { "i32", ("%d // %s"):format(LARGEST_I32, name) })
end

--- Adds a matrix's address and strides to the struct.
---@param c_type string of an element
---@param name string
function Recipe:matrix(c_type, name)
    self:argument(c_type .. " *", name)
    self:argument("int64", name .. "_ld")
    self:argument("int64", name .. "_stride")
end

--- Where the rows of its box vary, they are also the member NAME_rows.
---@param name string
---@param map TensorMap
function Recipe:map(name, map)
    table.insert(self.map_names, name)
    table.insert(self.maps, map)
    if type(map.box[2]) == "string" then
        self.varying_maps[name] = true
        self:argument("int", name .. "_rows", map.box[2])
    end
end

--- Sets some scratch aside, and names its address.
---@param name string
---@param bytes string
function Recipe:scratch(name, bytes)
    self:value(name, "scratch + %s", self.scratch_bytes)
    local rounded = ("ceil_div(%s, %d) * %d"):format(bytes, SCRATCH_ALIGNMENT, SCRATCH_ALIGNMENT)
    self:value(name .. "_end", "%s + %s", self.scratch_bytes, rounded)
    self.scratch_bytes = name .. "_end"
end

--- Asks for so many 32-bit counters. Each kernel finds them at zero and leaves them so, and so all can share them.
---@param count string
function Recipe:counters(count)
    self:argument("uint32 *", "counters")
    self.counter_count = self.counter_count == "0" and count or ("max(%s, %s)"):format(self.counter_count, count)
end

--- Kernels run in the order in which they are added.
---@param kernel Kernel
function Recipe:kernel(kernel)
    table.insert(self.kernels, util.merge({ shared_bytes = 0, cluster = 1, dependent = false, main = false }, kernel))
end

---@type table<string, function>
local evaluators = {}

--- The most scratch that the job's range of m can need.
---@param job Job
---@return integer
function Recipe:scratch_bound(job)
    local problem = job.problem
    local names = { m = problem.m_high, n = problem.n, k = problem.k, batch = problem.batch, sms = job.sms }
    names.resident, names.min, names.max, names.ceil_div = math.maxinteger, math.min, math.max, util.ceil_div
    local function evaluate(expression)
        evaluators[expression] = evaluators[expression] or load("local _ENV = ...; return " .. expression)
        return evaluators[expression](names)
    end
    -- Addresses and strides are not known yet. Taking 1 for each makes no input look broadcast.
    setmetatable(names, {
        __index = function(_, name)
            return (problem.groups or problem.k_grouped) and (name == "a_stride" or name == "a_scale_stride") and 0 or 1
        end,
    })
    for _, value in ipairs(self.values) do
        names[value[1]] = evaluate(value[2])
    end
    return evaluate(self.scratch_bytes)
end

---@return table
function Recipe:export()
    return {
        version = VERSION,
        values = self.values,
        maps = self.maps,
        arguments = self.arguments,
        kernels = self.kernels,
        scratch_bytes = self.scratch_bytes,
        counter_count = self.counter_count,
    }
end

return Recipe
