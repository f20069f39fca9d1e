--- The recipe's side of problem/view.lua. After this, `a`, `b`, `k` and their strides name what the main loop reads.
local costs = require("tables.costs")
local scale_tiles = require("formats.microscales.tiles")
local util = require("lib.util")

local M = {}

M.THREADS = 256

local ROW_MULTIPLE = 64 -- words, so that a copy's rows start on a line of the cache

--- Those that the first kernel works on: it copies them, or lays out their microscales, or both.
---@param job Job
---@return InputView[]
function M.inputs(job)
    return util.filter({ job.view.a, job.view.b }, function(input)
        return input.prepared or job.view.microscales ~= false
    end)
end

--- What is made of an input serves the whole batch only if all that it is made from does. Groups share one A.
---@param given Input
---@param problem Problem
---@return string expression 0 if it does, and else 1
local function is_batched(given, problem)
    local name = given.name
    local strides = { name .. "_stride" }
    if given.converted_to and given.scale and not given.scale.dynamic then
        strides[2] = name .. "_scale_stride"
    elseif problem.operands[name .. "_microscales"] and not (problem.groups and name == "a") then
        strides[2] = name .. "_microscales_stride"
    end
    return ("min(%s, 1)"):format(table.concat(strides, " + "))
end

--- Gives the input's name to its copy in scratch.
---@param recipe Recipe
---@param input InputView
---@param problem Problem
local function redirect(recipe, input, problem)
    local name, given = input.name, problem[input.name]
    for _, part in ipairs({ "", "_ld", "_stride" }) do
        recipe:value(name .. "_given" .. part, "%s", name .. part)
    end
    recipe:matrix("const " .. given.dtype.storage, name .. "_given")
    recipe:value(name .. "_batched", "%s", is_batched(given, problem))
    recipe:value(name .. "_lines", "max(batch * %s_batched, 1) * %s", name, input.axis)
    recipe:value(name .. "_ld", "ceil_div(k, %d) * %d", ROW_MULTIPLE, ROW_MULTIPLE)
    recipe:value(name .. "_stride", "%s * %s_ld * %s_batched", input.axis, name, name)
    recipe:scratch(name, ("%s_lines * %s_ld * 2"):format(name, name))
    recipe:matrix("const uint16", name)
    recipe:argument("int", name .. "_lines")
    if input.scale and input.scale.derived then
        if given.scale and not given.scale.dynamic then
            recipe:value(name .. "_given_scale", "%s_scale", name)
            recipe:value(name .. "_given_scale_stride", "%s_scale_stride", name)
            recipe:argument("const float *", name .. "_given_scale")
            recipe:argument("int64", name .. "_given_scale_stride")
        end
        recipe:scratch(name .. "_scale", name .. "_lines * 4")
        recipe:value(name .. "_scale_stride", "%s * %s_batched", input.axis, name)
    end
end

---@param recipe Recipe
---@param job Job
---@return Kernel? kernel to run before the main one
function M.recipe(recipe, job)
    local inputs, ctas = M.inputs(job), {}
    if #inputs > 0 then
        recipe:value("given_k", "k")
        recipe:argument("int", "given_k")
    end
    if job.view.in_words or job.problem.split_into then
        recipe:value("k", "ceil_div(k, %d) * %d", 128 // job.view.a.dtype.bits, job.problem.split_into and 24 or 8)
    elseif job.view.a.prepared and job.problem.weights then
        recipe:value("k", "ceil_div(k + %d, 8) * 8", job.problem.weights.padding)
    end
    for _, input in ipairs({ job.view.a, job.view.b }) do
        if job.view.microscales then
            local batched = is_batched(job.problem[input.name], job.problem)
            ctas[#ctas + 1] = scale_tiles.add_to_recipe(recipe, input, job.view.microscales, batched, M.THREADS)
        end
        if input.prepared then
            redirect(recipe, input, job.problem)
            ctas[#ctas + 1] = input.name .. "_lines"
        elseif job.view.in_words then
            local bits = job.view.a.dtype.bits
            for _, name in ipairs({ input.name .. "_ld", input.name .. "_stride" }) do
                recipe:value(name, bits <= 8 and "%s // 2" or "%s * " .. bits // 16, name)
            end
        end
    end
    local kernel = { name = "prepare", grid = table.concat(ctas, " + "), threads = M.THREADS }
    return #inputs > 0 and util.merge(kernel, { shared_bytes = 2 * M.THREADS * 16 }) or nil
end

---@param job Job
---@return number microseconds
function M.predict(job)
    local time = 0
    for _, input in ipairs(M.inputs(job)) do
        local row_bytes = input.prepared and 2 * job.view.k or job.problem.k // job.problem.microscales.block
        local bytes = 2 * job.estimate[input.axis] * row_bytes * job.estimate.batch
        time = time + costs.realign_latency + bytes / (job.estimate.memory_rate * costs.realign_efficiency)
    end
    return time
end

return M
