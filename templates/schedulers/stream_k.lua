--- The steps of k of all tiles are shared out equally, whatever tiles they fall in.
local streaming = require("gpu.streaming")

return streaming.scheduler({
    name = "stream-k",
    parameters = {},

    worth_trying = function(grid)
        return grid.tiles < 2 * grid.slots
    end,

    shared_expression = function()
        return "tiles"
    end,

    shared_tiles = function(_, tiles)
        return tiles
    end,
})
