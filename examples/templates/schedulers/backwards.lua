--- A scheduler that the library does not have: persistent, from the last tile to the first.
return {
    name = "backwards",
    source = "schedulers/backwards.cu",
    parameters = {},
    one_tile_each = false,
    whole_tiles = true,
    recipe = function(_, plan)
        return { teams = ("min(tiles, max(sms // %d, 1))"):format(plan.cluster_size) }
    end,
    load = function(_, grid)
        local each = math.ceil(grid.tiles / grid.slots)
        return { teams = math.min(grid.tiles, grid.slots), tiles_each = each, steps_each = each * grid.k_steps }
    end,
}
