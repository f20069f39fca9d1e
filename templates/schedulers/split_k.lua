--- Each tile's k is cut into equal pieces, with a CTA for each.
local grids = require("gpu.grid")
local reductions = require("gpu.reduction")
local util = require("lib.util")

local SHORTEST_PIECE = 256 -- elements of k

--- Clusters leave some SMs idle, so fewer pieces may fit in them.
---@param job Job
---@param grid Grid
---@param slots integer
---@param most integer
---@return integer
local function deepest_in_clusters(job, grid, slots, most)
    local pieces = math.min(most, 8)
    while pieces > 2 and grid.tiles * pieces * grid.slots > grids.usable_sms(job, pieces) * slots do
        pieces = pieces - 1
    end
    return pieces
end

---@type Parameter
local split = {
    name = "split",
    values = util.range(2, 256),

    -- The deepest splits that still run in one wave: with a CTA on each SM, and where that suits, with two.
    choices = function(variant, job)
        local grid = grids.of(variant, job)
        local deepest = math.min(job.estimate.k // math.max(SHORTEST_PIECE, variant.tile.k), 256)
        local splits = {}
        for _, slots in ipairs({ grid.slots, grid.team == grids.ALONE and grid.slots * 2 or nil }) do
            local pieces = math.min(slots // grid.tiles, deepest)
            local packed = job.target.clusters and deepest_in_clusters(job, grid, slots, pieces) or 0
            for _, choice in ipairs({ pieces, packed }) do
                if choice >= 2 and not util.index_of(splits, choice) then
                    splits[#splits + 1] = choice
                end
            end
        end
        return splits
    end,
}

---@type Scheduler
return {
    name = "split-k",
    source = "schedulers/split_k.cu",
    parameters = { split, reductions.parameter },
    one_tile_each = true,
    whole_tiles = false,

    recipe = function(recipe, plan)
        recipe:divisor("split", "%d", plan.variant.split)
        recipe:argument("int", "piece_steps", "k_steps // split")
        recipe:argument("int", "longer_pieces", "k_steps % split")
        local teams = ("tiles * %d"):format(plan.variant.split)
        return { teams = teams, cut_tiles = "tiles", slots = teams, counters = "tiles" }
    end,

    load = function(variant, grid)
        return {
            teams = grid.tiles * variant.split,
            tiles_each = 1,
            steps_each = util.ceil_div(grid.k_steps, variant.split),
            pieces = variant.split,
            partials = grid.tiles * variant.split,
        }
    end,
}
