--- What a variant's loads cost under a power limit. Candidates that take turns share one clock, so their times do not
--- show which of them would lower it more.
local grids = require("gpu.grid")

local M = {}

-- From H100s that ran one kernel for long. An SM that loads the first, in bytes a microsecond, loses nothing: it is the
-- rate of the widest tiles with multicast. Nothing has been measured beyond the second.
local LEAST_RATE, MOST_RATE = 1.05e5, 1.55e5
local MOST_SLOWDOWN = 0.035

--- For a product that keeps the matrix instructions busy.
---@param variant Variant
---@param job Job
---@return number factor on the time that it takes in a race
function M.throttling(variant, job)
    if job.target.kind ~= "gpu" then
        return 1
    end
    local tile, team = variant.tile, grids.of(variant, job).team
    -- Each CTA writes its stages, and a team reads them from L2 once.
    local words = tile.m * (1 + 1 / team.n) + tile.n * job.view.b.density * (1 + 1 / team.m)
    local rate = 2 * words / (tile.m * tile.n) * job.estimate.multiply_rate
    return 1 + MOST_SLOWDOWN * math.min(math.max(rate - LEAST_RATE, 0) / (MOST_RATE - LEAST_RATE), 1)
end

return M
