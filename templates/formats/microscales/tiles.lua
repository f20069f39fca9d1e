--- The recipe's side of formats/microscales/tiles.cu.
local M = {}

local CHANNELS, BLOCKS, VECTOR_BYTES = 128, 4, 16

---@class ScaleTile
M.TILE = { channels = CHANNELS, blocks = BLOCKS, bytes = CHANNELS * BLOCKS, vecs = CHANNELS * BLOCKS // VECTOR_BYTES }

--- Names `scale_tiles_k`, and for A `a_scale_tiles`, `a_scale_tile_rows` and `a_scale_tile_step`, also as arguments.
---@param recipe Recipe
---@param input InputView
---@param microscales Microscales
---@param batched string an expression: 0 if one matrix's tiles serve the whole batch, and else 1
---@param threads integer of each CTA that writes them
---@return string ctas an expression
function M.add_to_recipe(recipe, input, microscales, batched, threads)
    local tile, ctas = input.name .. "_scale_tile", input.name .. "_tiling_ctas"
    recipe:value("scale_tiles_k", "ceil_div(given_k, %d)", BLOCKS * microscales.block)
    recipe:value(tile .. "_rows", "ceil_div(%s, %d)", input.axis, CHANNELS)
    recipe:value(tile .. "_step", "%s_rows * %s", tile, batched)
    recipe:value(tile .. "_count", "max(batch * %s_step, %s_rows) * scale_tiles_k", tile, tile)
    recipe:value(ctas, "ceil_div(%s_count, %d)", tile, threads // M.TILE.vecs)
    recipe:scratch(tile .. "s", ("%s_count * %d"):format(tile, M.TILE.bytes))
    recipe:argument("const uint8 *", tile .. "s")
    for _, name in ipairs({ "scale_tiles_k", tile .. "_rows", tile .. "_step", tile .. "_count", ctas }) do
        recipe:argument("int", name)
    end
    return ctas
end

return M
