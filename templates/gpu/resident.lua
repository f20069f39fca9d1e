--- For persistent schedulers, which launch only as many CTAs as the device holds at once.
local grids = require("gpu.grid")

local M = {}

--- `ctas`: how many to launch for each SM.
---@param worth_trying fun(grid: Grid, loop: Loop, job: Job): boolean whether the scheduler suits the problem at all
---@return Parameter
function M.parameter(worth_trying)
    return {
        name = "ctas",
        values = { 1, 2 },
        choices = function(variant, job)
            if not worth_trying(grids.of(variant, job), variant.loop, job) then
                return {}
            end
            local two_can_share = variant.loop.two_can_share_an_sm
            return two_can_share and two_can_share(variant, job) and { 1, 2 } or { 1 }
        end,
    }
end

---@param plan GpuPlan
---@return string
function M.teams_expression(plan)
    return ("max(min(resident, sms * %d) // %d, 1)"):format(plan.variant.ctas, plan.team.m * plan.team.n)
end

return M
