--- As many CTAs as the device holds, each going through many tiles.
local resident = require("gpu.resident")
local util = require("lib.util")

---@type Scheduler
return {
    name = "persistent",
    source = "schedulers/whole_tiles.cu",
    parameters = {
        resident.parameter(function(grid)
            return grid.tiles > grid.slots
        end),
    },
    one_tile_each = false,
    whole_tiles = true,

    recipe = function(_, plan)
        return { teams = ("min(tiles, %s)"):format(resident.teams_expression(plan)) }
    end,

    load = function(variant, grid)
        local teams = math.min(grid.tiles, grid.slots * variant.ctas)
        local tiles_each = util.ceil_div(grid.tiles, teams)
        return { teams = teams, tiles_each = tiles_each, steps_each = tiles_each * grid.k_steps }
    end,
}
