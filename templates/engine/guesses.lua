--- Looks a job up among the winners that ship with the library.
local shipped = require("tables.guesses")

local M = {}

--- f16 and bf16 run alike, and so share their winners.
---@param input Input
---@return string
local function type_of(input)
    return input.dtype.name == "f16" and "bf16" or input.dtype.name
end

---@param job Job
---@return boolean
local function is_linear_layer(job)
    local a, b = job.problem.a, job.problem.b
    local is_as_stored = a.k_major and b.k_major and a.alignment == 16 and b.alignment == 16 and not a.converted_to
    local is_alone = job.problem.batch == 1 and not (job.problem.groups or job.problem.k_grouped or job.problem.lora)
    local is_ordinary = a.dtype.bits <= 16 and not job.problem.fast and not job.problem.microscales
    return is_as_stored and is_alone and is_ordinary and job.problem.d.alignment == 16
end

--- The job as the command line would write it, with the top of its range of m, and without what only the epilogue sees.
---@param job Job
---@return string? key nil for a kind of job that has no winners
function M.key_of(job)
    if job.target.name ~= shipped.target or job.sms ~= shipped.sms or not is_linear_layer(job) then
        return nil
    end
    local types = ("--a %s --b %s"):format(type_of(job.problem.a), type_of(job.problem.b))
    local key = ("%dx%dx%d %s"):format(job.problem.m_high, job.problem.n, job.problem.k, types)
    if job.problem.weights then
        local weights = job.problem.weights --[[@as Weights]]
        local group = weights.format.two_levels and 128 or weights.group -- u4's winners are the nearest that there are
        return key .. " --scaling " .. (group and "group" .. group or "channel")
    end
    return job.problem.block_scaled and key .. " --scaling block128" or key
end

---@param job Job
---@return string? variant
function M.winner_for(job)
    return shipped.winners[M.key_of(job)]
end

return M
