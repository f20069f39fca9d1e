--- Opens a database's problems with the templates, for the scripts in this folder. The machine is an H100.
local M = {}

local MACHINE = { target = "sm_90a", sms = 0, memory_bytes_per_second = 0 }

--- What a problem's text leaves out.
local DEFAULTS = {
    ["0"] = "segments k-padding rank adapters lora-segments groups top-k",
    ["1"] = "batch",
    ["16"] = "align-a align-b align-d align-down align-up",
    no = "zero-points act-order batch-invariant k-groups",
    none = "c bias activation constant scale-a scale-b scale-d gating weight-format epilogue route route-weights "
        .. "microscaling",
    unlimited = "workspace",
}

---@return string[]
local function template_paths()
    local paths = {}
    for path in assert(io.popen("cd templates && find * -type f | LC_ALL=C sort")):lines() do
        paths[#paths + 1] = path
    end
    return paths
end

---@param loaded table<string, any>
---@return fun(name: string): any
local function new_require(loaded)
    local scope = setmetatable({}, { __index = _G })
    loaded.host = { paths = template_paths, compiler_version = function() end }
    function scope.require(name)
        loaded[name] = loaded[name] or assert(loadfile("templates/" .. name:gsub("%.", "/") .. ".lua", "t", scope))()
        return loaded[name]
    end
    return scope.require
end

--- Templates remember things about their one job, so each gets its own copy of them.
---@param problem string as the database has it, with M for m
---@param m integer
---@param shared table<string, any> modules that are not to be loaded afresh
---@return Job
---@return fun(name: string): any require that copy's
function M.open(problem, m, shared)
    assert(not problem:find("--epilogue", 1, true), "only the library can parse a program: leave those problems out")
    local n, k = problem:match("^Mx(%d+)x(%d+)")
    local fields = { m = m, m_high = m, n = tonumber(n), k = tonumber(k), nodes = {} }
    for default, names in pairs(DEFAULTS) do
        for name in names:gmatch("%S+") do
            fields[name] = default
        end
    end
    for name, value in problem:gmatch("%-%-(%S+) (%S+)") do
        fields[name] = value
    end
    fields.operands, fields.pairs_columns = {}, fields.gating ~= "none"
    for _, name in ipairs({ "c", "d", "bias" }) do -- no cost reads the others
        if fields[name] ~= "none" then
            table.insert(fields.operands, { name = name, type = fields[name], is_output = name == "d" })
        end
    end
    if fields["scale-d"] ~= "none" then
        table.insert(fields.operands, { name = "d_scale", type = "f32" })
    end
    local own_require = new_require(shared)
    return own_require("problem.job").new(fields, MACHINE), own_require
end

return M
