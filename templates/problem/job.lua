--- A job is one problem on one machine. Its records are built here, once, and nothing changes them.
local estimates = require("problem.estimate")
local halves = require("fusion.halves")
local problems = require("problem.problem")
local refuse = require("lib.refuse")
local rules = require("problem.rules")
local targets = require("tables.targets")
local util = require("lib.util")
local views = require("problem.view")

---@class Machine
---@field target string
---@field sms integer this and the next are zero for a typical device's
---@field memory_bytes_per_second integer

---@class Job
---@field problem Problem what the caller asked for
---@field view View what a main loop reads
---@field estimate Estimate what variants are ranked for; templates do not see it
---@field target Target
---@field sms integer

local M = {}

--- A misspelt field would otherwise read as "this problem has none".
local closed = {
    __index = function(_, name)
        error(("this record of the job has no field '%s'"):format(name), 2)
    end,
    __newindex = function(_, name)
        error(("a job cannot be given a field '%s'"):format(name), 2)
    end,
}

--- What is left to the main kernel, where a last one writes the caller's D.
---@param fields table<string, any>
---@param target Target
---@return table<string, any>
local function lowered(fields, target)
    if fields.route == "combine" then
        local is_in_vectors = fields["align-d"] == "16" and fields.n % 8 == 0
        return util.merge(fields, { ["align-d"] = "16", combines_in_vectors = is_in_vectors })
    end
    return fields.gating == "halves" and halves.lower(fields, target) or fields
end

---@param fields table<string, any> the problem's text form
---@param machine Machine
---@param is_as_asked? boolean for the checker, which knows nothing of how kernels share the work
---@return Job
function M.new(fields, machine, is_as_asked)
    local target = refuse.look_up(targets, machine.target, "target")
    rules.check(fields, target)
    fields = is_as_asked and fields or lowered(fields, target)
    local problem = setmetatable(problems.new(fields, target), closed)
    local view = setmetatable(views.new(problem, target), closed)
    return setmetatable({
        problem = problem,
        view = view,
        estimate = setmetatable(estimates.new(problem, view, target, machine.memory_bytes_per_second), closed),
        target = target,
        sms = machine.sms > 0 and machine.sms or target.typical.sms,
    }, closed)
end

--- The job for a main loop with Blackwell's own instructions, which take FP8 as it is and apply microscales.
--- A group may start at any row, and so anywhere in a tile of microscales.
---@param job Job
---@return Job
function M.native(job)
    local problem, target = job.problem, job.target
    local has_instruction = target.tensor_memory_instruction or target.block_scaled_mma
    local tiles_microscales = problem.microscales and problem.k > 0 and not problem.groups
    if not (has_instruction and (tiles_microscales or job.view.widens)) then
        return job
    end
    local view = setmetatable(views.new(problem, target, true), closed)
    local estimate = setmetatable(estimates.new(problem, view, target, 0), closed)
    estimate.memory_rate = job.estimate.memory_rate
    return setmetatable(util.merge(job, { view = view, estimate = estimate }), closed)
end

--- The names that every template sees.
---@param job Job
---@return { problem: Problem, view: View, target: Target }
function M.template_names(job)
    return { problem = job.problem, view = job.view, target = job.target }
end

return M
