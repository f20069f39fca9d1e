--- The strict renderer. A line that begins with `@` is Lua, and `${...}` inserts a value. A name that is not defined,
--- or a value that is not a string, an integer or a boolean, is an error that gives the template's line.
--- `#line` directives point the compiler at that line too.
local host = require("host")
local util = require("lib.util")

local builtins = {
    ipairs = ipairs,
    math = math,
    repeated = util.repeated,
    string = string,
    table = table,
}

--- One line of text as a Lua statement.
---@param line string
---@param where string
---@param number integer
---@return string
local function translate_text(line, where, number)
    local pieces = {}
    local position = 1
    while true do
        local first, last, braced = line:find("%$(%b{})", position)
        local literal = line:sub(position, first and first - 1)
        if literal:find("${", 1, true) then
            error(("%s:%d: ${ is not closed"):format(where, number), 0)
        end
        pieces[#pieces + 1] = ("%q"):format(literal)
        if not last then
            return ("_emit(%d, %s)"):format(number, table.concat(pieces, " .. "))
        end
        pieces[#pieces + 1] = ("_insert(%q, (%s))"):format(braced, braced:sub(2, -2))
        position = last + 1
    end
end

---@type table<string, function>
local compiled = {}

--- The template as a Lua function whose lines are the template's own.
---@param path string
---@return fun(names: table, emit: function, insert: function)
local function compile(path)
    if not compiled[path] then
        local lines = {}
        for line in host.read(path):gsub("\r\n", "\n"):gsub("\n$", ""):gmatch("[^\n]*") do
            lines[#lines + 1] = line:match("^@(.*)") or translate_text(line, path, #lines + 1)
        end
        local chunk, problem = load("local _ENV, _emit, _insert = ...; " .. table.concat(lines, "\n"), "@" .. path, "t")
        compiled[path] = chunk or error(problem, 0)
    end
    return compiled[path]
end

---@param written string
---@param value any
---@return string
local function insert(written, value)
    local kind = math.type(value) or type(value)
    if kind ~= "string" and kind ~= "integer" and kind ~= "boolean" then
        error(("$%s is %s"):format(written, kind == "nil" and "not defined" or "a " .. kind), 2)
    end
    return tostring(value)
end

---@class Output
---@field lines string[]
---@field path? string where the compiler takes the next line to be from
---@field number? integer

---@param output Output
---@param path string
---@param names table
local function render_into(output, path, names)
    local function emit(number, text)
        if output.path ~= path or output.number ~= number then
            output.lines[#output.lines + 1] = ('#line %d "%s"'):format(number, path)
        end
        output.lines[#output.lines + 1] = text
        output.path = path
        output.number = not text:find("\n", 1, true) and number + 1 or nil
    end

    local scope = util.merge(builtins, names)
    function scope.include(other, more_names)
        render_into(output, other, util.merge(names, more_names or {}))
    end
    setmetatable(scope, {
        __index = function(_, name)
            error(("'%s' is not defined"):format(name), 2)
        end,
    })
    compile(path)(scope, emit, insert)
end

--- Renders the template at `path`, with the fields of each table as its names.
---@param path string
---@param ... table
---@return string
return function(path, ...)
    local output = { lines = {} }
    render_into(output, path, util.merge(...))
    return table.concat(output.lines, "\n") .. "\n"
end
