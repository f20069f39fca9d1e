--- A variant is a main loop, a scheduler and a value for each of their parameters. This is its text form.
local parts = require("engine.parts")
local refuse = require("lib.refuse")
local util = require("lib.util")

---@alias Value integer|string|Shape

---@class Parameter
---@field name string
---@field values Value[] all that a variant's text may name
---@field applies? fun(variant: Variant, job: Job): boolean false leaves the parameter out
---@field choices? fun(variant: Variant, job: Job): Value[] those worth trying, likeliest first; default: `values`
---@field refuse? fun(variant: Variant, job: Job): string? why the value cannot go with those before it
---@field refinement? boolean the model takes the first choice, and leaves the others to the tuner

---@class Variant
---@field loop Loop
---@field scheduler Scheduler
---@field [string] any

---@class Loop
---@field name string
---@field frame Template the whole source file; on a GPU, gpu/frame.cu
---@field shape Parameter[] decided before the scheduler's parameters
---@field pipeline Parameter[] decided after them
---@field refuse fun(job: Job, scheduler: Scheduler): string?
---@field plan fun(variant: Variant, job: Job): table the names that its templates see, beside the job's
---@field recipe fun(plan: table): Recipe
---@field predict fun(variant: Variant, job: Job): number microseconds
---@field unproven? boolean it may hang or fault: only a sweep tries it, and applications run only what one has verified
---@field job_of? fun(job: Job): Job the job as it sees it, which its other functions, parts and templates then get
---@field least_compiler? fun(job: Job): integer? the first version that can compile it, such as 1208 for 12.8
---@field invariant_rank? integer if its sums have one order: batch invariance takes the highest that serves the job
---@field reads_any_alignment? boolean where the inputs lie, so that it can stand in for any problem
---@field geometry? string[] parameters that are chosen afresh for a stored variant which the loop now refuses
---@field source? Template this and the rest are for GPUs: it defines the kernel `gemm`
---@field input_path? InputPath
---@field has_own_fp8_mma? boolean it does not use mma.sync for FP8, so it needs no compiler that can
---@field takes_adapter_steps? boolean it can multiply LoRA's factors as further steps of k
---@field two_can_share_an_sm? fun(variant: Variant, job: Job): boolean whether an occupancy of 2 is worth trying

--- How inputs reach the matrix instruction: straight through registers, through shared memory that every warp copies
--- to, or by TMA from a producer warp. The registers that other parts need depend on it.
---@alias InputPath "registers"|"shared"|"tma"

local M = {}

---@type table<Job, table<Loop, Job>>
local jobs_seen = setmetatable({}, { __mode = "k" })

--- The job as a main loop sees it.
---@param loop Loop
---@param job Job
---@return Job
function M.job_of(loop, job)
    if not loop.job_of then
        return job
    end
    jobs_seen[job] = jobs_seen[job] or {}
    jobs_seen[job][loop] = jobs_seen[job][loop] or loop.job_of(job)
    return jobs_seen[job][loop]
end

---@type table<string, Parameter[]>
local lists = {}

--- The parameters of a main loop under a scheduler, in the order in which they are decided and written.
---@param loop Loop
---@param scheduler Scheduler
---@return Parameter[]
function M.parameters(loop, scheduler)
    local key = loop.name .. "," .. scheduler.name
    lists[key] = lists[key] or util.concat(loop.shape, scheduler.parameters, loop.pipeline)
    return lists[key]
end

---@param variant Variant
---@return string
function M.format(variant)
    local words = { variant.loop.name }
    for index, parameter in ipairs(M.parameters(variant.loop, variant.scheduler)) do
        if variant[parameter.name] ~= nil then
            words[#words + 1] = parameter.name .. "=" .. tostring(variant[parameter.name])
        end
        if index == #variant.loop.shape then
            words[#words + 1] = "scheduler=" .. variant.scheduler.name
        end
    end
    return table.concat(words, ",")
end

---@type table<Parameter, table<string, Value>>
local values_by_text = {}

---@param parameter Parameter
---@param text string
---@return Value
local function value_named(parameter, text)
    if not values_by_text[parameter] then
        values_by_text[parameter] = {}
        for _, value in ipairs(parameter.values) do
            values_by_text[parameter][tostring(value)] = value
        end
    end
    if values_by_text[parameter][text] == nil then
        local known = {}
        for index, value in ipairs(parameter.values) do
            known[index] = tostring(value)
        end
        local hint = #known <= 32 and "it may be " .. table.concat(known, " ") or "`gemm-jit variants` lists some"
        refuse.invalid("%s cannot be '%s': %s", parameter.name, text, hint)
    end
    return values_by_text[parameter][text]
end

---@param loop Loop
---@param schedulers Scheduler[]
---@param name string
---@return Parameter
local function parameter_named(loop, schedulers, name)
    local known = {}
    for _, scheduler in ipairs(schedulers) do
        for _, parameter in ipairs(M.parameters(loop, scheduler)) do
            if parameter.name == name then
                return parameter
            end
            known[parameter.name] = true
        end
    end
    local names = table.concat(util.sorted_keys(known), " ")
    return refuse.invalid("this variant has no parameter '%s'; it has: scheduler %s", name, names)
end

--- Reads a variant that may leave parameters out. Values come from the parameters' own lists, never from the text.
---@param text string
---@return Loop loop
---@return Scheduler[] schedulers the one named, or else all
---@return table<string, Value> given
function M.parse(text)
    local loop = refuse.look_up(parts("loops").named, text:match("^[^,]*"), "main loop")
    local scheduler = text:match(",scheduler=([^,]*)")
    local all = parts("schedulers")
    local schedulers = scheduler and { refuse.look_up(all.named, scheduler, "scheduler") } or all
    local given, seen = {}, {}
    for word in text:gmatch(",([^,]*)") do
        local name, value = word:match("^([^=]+)=(.+)$")
        if not name or seen[name] then
            refuse.invalid("'%s' in the variant is not name=value, or repeats a name", word)
        end
        seen[name] = true
        if name ~= "scheduler" then
            given[name] = value_named(parameter_named(loop, schedulers, name), value)
        end
    end
    return loop, schedulers, given
end

return M
