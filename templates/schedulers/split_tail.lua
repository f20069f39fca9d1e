--- Against wave quantisation: the teams that the last wave would leave idle take the ends of its tiles' k. Unlike in
--- Stream-K, the others stay at the same k, and so go on sharing their inputs in L2.
local reductions = require("gpu.reduction")
local resident = require("gpu.resident")
local util = require("lib.util")

local MOST_LATER_PIECES = 3
local USUAL_SLACK, CAUTIOUS_SLACK = 4, 6 -- the second decides whether it is worth trying
local LEAST_SAVING, LEAST_SAVED_STEPS = 0.008, 3

--- How a tile of the last wave is cut. The recipe has the same in expressions.
---@param grid Grid
---@param teams integer
---@param slack integer
---@return integer later the pieces after the first
---@return integer steps of each of those
local function cut_of(grid, teams, slack)
    local tail = grid.tiles % teams
    local later = math.min(math.max((teams - tail) // math.max(tail, 1), 1), MOST_LATER_PIECES)
    local turns = util.ceil_div(tail * later, teams - tail)
    local steps = math.max(grid.k_steps - turns * slack, 0) // (later + turns)
    return math.min(tail, steps, 1) * later, steps
end

--- Short pieces need a producer that loads ahead. Groups do not tell the host how many tiles they have, and a loop of
--- f32's multiply-adds has measured 16% slower with a reduction in its kernel.
---@param loop Loop
---@param job Job
---@return boolean
local function suits(loop, job)
    return loop.input_path == "tma" and not (job.problem.groups or job.view.instruction.by_lanes)
end

local ctas = resident.parameter(function(grid, loop, job)
    local later, steps = cut_of(grid, grid.slots, CAUTIOUS_SLACK)
    local unsplit = util.ceil_div(grid.tiles, grid.slots) * grid.k_steps
    local saves = later * steps >= math.max(LEAST_SAVING * unsplit, LEAST_SAVED_STEPS)
    return suits(loop, job) and 2 * grid.tiles > grid.slots and saves
end)

--- `slack`: the steps that it is taken to cost to hand a piece over.
---@type Parameter
local slack = {
    name = "slack",
    values = util.range(0, 16),
    refinement = true,
    choices = function()
        return { USUAL_SLACK, 1 }
    end,
}

---@type Scheduler
return {
    name = "split-tail",
    source = "schedulers/split_tail.cu",
    parameters = { ctas, slack, reductions.parameter },
    one_tile_each = false,
    whole_tiles = false,

    recipe = function(recipe, plan)
        recipe:value("teams", "%s", resident.teams_expression(plan))
        recipe:value("tail_tiles", "tiles %% teams")
        recipe:divisor("tail", "max(tail_tiles, 1)")
        recipe:value("later", "min(max((teams - tail_tiles) // tail, 1), %d)", MOST_LATER_PIECES)
        recipe:value("turns", "ceil_div(tail_tiles * later, teams - tail_tiles)")
        recipe:value("piece_steps", "max(k_steps - turns * %d, 0) // (later + turns)", plan.variant.slack)
        recipe:argument("int", "tail_tiles")
        recipe:argument("int", "piece_steps")
        recipe:argument("int", "pieces", "1 + min(piece_steps, 1) * later")
        return { teams = "teams", cut_tiles = "tail_tiles", slots = "2 * teams", counters = "teams" }
    end,

    load = function(variant, grid)
        local teams = grid.slots * variant.ctas
        local later, steps = cut_of(grid, teams, variant.slack)
        local waves = util.ceil_div(grid.tiles, teams)
        return {
            teams = teams,
            tiles_each = waves,
            steps_each = waves * grid.k_steps - later * steps,
            pieces = later + 1,
            partials = grid.tiles % teams * later,
        }
    end,
}
