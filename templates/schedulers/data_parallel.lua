--- One CTA for each tile.

---@type Scheduler
return {
    name = "data-parallel",
    source = "schedulers/whole_tiles.cu",
    parameters = {},
    one_tile_each = true,
    whole_tiles = true,

    recipe = function()
        return { teams = "tiles" }
    end,

    load = function(_, grid)
        return { teams = grid.tiles, tiles_each = 1, steps_each = grid.k_steps }
    end,
}
