--- What the recipe of every main loop begins with: the sizes, the tiles, and the epilogue's operands.
local Recipe = require("engine.recipe")
local epilogue = require("epilogue.recipe")
local groups = require("fusion.groups")
local halves = require("fusion.halves")
local lora = require("fusion.lora")
local packed = require("weights.packed")
local routing = require("fusion.routing")
local scales = require("formats.scales")

local M = {}

---@param job Job
---@param tile Shape the work of one CTA, or of one cluster where its CTAs share inputs
---@param prepare? fun(recipe: Recipe, job: Job): Kernel? turns the caller's inputs into the main loop's
---@return Recipe
---@return Kernel[] first
---@return Kernel? last
function M.recipe(job, tile, prepare)
    local recipe, first, last = Recipe.new(), {}, nil
    if job.problem.route then
        first, last = routing.add_to_recipe(recipe, job)
    end
    if job.problem.gate then
        last = halves.add_to_recipe(recipe, job)
    end
    if job.problem.k_grouped then
        recipe:argument("const int *", "k_ends")
    end
    if job.problem.groups then
        groups.add_operands(recipe, job)
    end
    if job.problem.lora then
        lora.add_operands(recipe, job)
    end
    if job.problem.weights then
        packed.add_to_recipe(recipe, job)
    end
    first[#first + 1] = prepare and prepare(recipe, job)
    scales.add_scales(recipe, job)
    -- Each group may end in a partial tile.
    recipe:value("tiles_m", job.problem.groups and "min(m // %d + batch, m)" or "ceil_div(m, %d)", tile.m)
    recipe:value("tiles_n", "ceil_div(n, %d)", tile.n)
    recipe:value("tiles", job.problem.groups and "tiles_m * tiles_n" or "tiles_m * tiles_n * batch")
    epilogue.add_operands(recipe, job.problem.epilogue)
    for _, name in ipairs({ "alpha", "beta" }) do
        recipe:argument(job.problem.sum.name == "f64" and "double" or "float", name)
    end
    for _, name in ipairs({ "m", "n", "k", "tiles_m", "tiles_n", "tiles" }) do
        recipe:argument("int", name)
    end
    return recipe, first, last
end

--- For a main loop that reads its inputs through pointers.
---@param recipe Recipe
---@param job Job
function M.add_inputs(recipe, job)
    for _, input in ipairs({ job.view.a, not job.problem.weights and job.view.b or nil }) do
        recipe:matrix("const " .. (job.view.in_words and "uint16" or input.dtype.storage), input.name)
    end
end

return M
