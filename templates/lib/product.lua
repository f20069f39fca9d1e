--- What the recipe of every main loop begins with: the sizes, the tiles, and the epilogue's operands.
local Recipe = require("lib.recipe")

local M = {}

---@param job Job
---@param tile Shape the work of one CTA, or of one cluster where its CTAs share inputs
---@return Recipe
function M.recipe(job, tile)
    local recipe = Recipe.new()
    recipe:value("tiles_m", "ceil_div(m, %d)", tile.m)
    recipe:value("tiles_n", "ceil_div(n, %d)", tile.n)
    recipe:value("tiles", "tiles_m * tiles_n * batch")
    recipe:matrix(job.d.dtype.storage, "d")
    for _, name in ipairs({ "c", "bias" }) do
        if job[name] then
            recipe:matrix("const " .. job[name].dtype.storage, name)
        end
    end
    recipe:argument("float", "alpha")
    recipe:argument("float", "beta")
    for _, name in ipairs({ "m", "n", "k", "tiles_m", "tiles_n", "tiles" }) do
        recipe:argument("int", name)
    end
    return recipe
end

--- For a main loop that reads its inputs through pointers.
---@param recipe Recipe
---@param job Job
function M.add_inputs(recipe, job)
    recipe:matrix("const " .. job.a.dtype.storage, "a")
    recipe:matrix("const " .. job.b.dtype.storage, "b")
end

return M
