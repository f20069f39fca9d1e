--- TMA needs rows that start on 16 bytes. A first kernel copies any other input into scratch.
local costs = require("tables.costs")
local product = require("engine.product")
local util = require("lib.util")

local M = {}

local THREADS = 256
local ROW_MULTIPLE = 64 -- elements, so that a box's row is one line of the cache

---@param job Job
---@return Input[]
function M.inputs(job)
    return util.filter({ job.view.a, job.view.b }, function(input)
        return input.alignment < 16
    end)
end

--- The name in the recipe of the matrix that the main kernel reads.
---@param input Input
---@return string
function M.source_of(input)
    return input.alignment < 16 and input.name .. "_copy" or input.name
end

---@param recipe Recipe
---@param job Job
---@return Kernel?
function M.recipe(recipe, job)
    local grids = {}
    for _, input in ipairs(M.inputs(job)) do
        local name, copy = input.name, M.source_of(input)
        recipe:value(copy .. "_ld", "ceil_div(%s, %d) * %d", input.columns, ROW_MULTIPLE, ROW_MULTIPLE)
        recipe:value(copy .. "_stride", "%s * %s_ld * min(%s_stride, 1)", input.rows, copy, name)
        recipe:value(copy .. "_vecs", "max(batch * min(%s_stride, 1), 1) * %s * %s_ld // 8", name, input.rows, copy)
        recipe:value(copy .. "_blocks", "ceil_div(%s_vecs, %d)", copy, THREADS)
        recipe:scratch(copy, copy .. "_vecs * 16")
        recipe:argument("Vec128 *", copy)
        recipe:argument("int", copy .. "_row_vecs", copy .. "_ld // 8")
        recipe:argument("int", copy .. "_vecs")
        recipe:argument("int", copy .. "_blocks")
        grids[#grids + 1] = copy .. "_blocks"
    end
    if #grids == 0 then
        return nil
    end
    product.add_inputs(recipe, job)
    return { name = "realign", grid = table.concat(grids, " + "), threads = THREADS }
end

---@param job Job
---@return number microseconds
function M.predict(job)
    local view, estimate = job.view, job.estimate
    local rows = (view.a.alignment < 16 and estimate.m or 0) + (view.b.alignment < 16 and estimate.n or 0)
    local bytes = rows * estimate.k * estimate.batch * 4
    return bytes > 0 and costs.realign_latency + bytes / (estimate.memory_rate * costs.realign_efficiency) or 0
end

return M
