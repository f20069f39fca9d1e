--- Main loops that have not run on their hardware. Applications' rankings leave them out, and a sweep's mixes them in.
local parts = require("engine.parts")
local util = require("lib.util")

--- Whom a ranking is for.
---@alias Audience "reader"|"application"|"sweep"

local M = {}

local LONGEST_RUN = 3

---@param audience Audience
---@return Loop[]
function M.loops_for(audience)
    return util.filter(parts("loops"), function(loop)
        return audience ~= "application" or not loop.unproven
    end)
end

--- Every unproven variant may be wrong, and its prediction is a guess. So the best of each side leads, the proven one
--- first, and neither side then has a long run. Otherwise the order stays.
---@param ranking Ranked[]
---@return Ranked[]
function M.interleaved(ranking)
    local sides = { [false] = {}, [true] = {} } -- places in the ranking, last first
    for place = #ranking, 1, -1 do
        table.insert(sides[ranking[place].unproven], place)
    end
    local mixed, side, run = {}, true, 0
    while #mixed < #ranking do
        local own, other = sides[side], sides[not side]
        local must_turn = #mixed < 2 or run == LONGEST_RUN
        if #other > 0 and (#own == 0 or must_turn or other[#other] < own[#own]) then
            side, run = not side, 0
        end
        mixed[#mixed + 1], run = ranking[table.remove(sides[side])], run + 1
    end
    return mixed
end

return M
