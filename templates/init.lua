--- What the library calls. `open` comes first, and again for each further problem or machine.
local compiler = require("engine.compiler")
local dtypes = require("tables.dtypes")
local jobs = require("problem.job")
local power = require("gpu.power")
local reducers = require("tables.reducers")
local render = require("engine.render")
local space = require("engine.space")
local unpacker = require("unpack.unpacker")
local util = require("lib.util")
local variants = require("engine.variant")

local M = {}

---@type Job
local job

---@type Machine
local jobs_machine

---@type fun(): Job
local job_as_asked

---@param problem table<string, string|integer> the fields of the problem's text form
---@param machine Machine
---@return true
function M.open(problem, machine)
    if job then -- a state that serves many problems would spend much of its time on marking the modules' tables
        collectgarbage("incremental", 400)
    end
    job, jobs_machine = jobs.new(problem, machine), machine
    function job_as_asked()
        return jobs.new(problem, machine, true)
    end
    return true
end

---@param refinements boolean
---@param audience Audience
---@return Ranked[]
function M.rank(refinements, audience)
    return space.rank(job, refinements, audience)
end

---@return string name "" if there is none
function M.unproven_loop()
    local loop = space.unproven_loop(job)
    return loop and loop.name or ""
end

---@return Ranked[]
function M.rank_general()
    return space.rank_general(job)
end

---@param text string
---@return Ranked[]
function M.neighbours(text)
    return space.neighbours(job, space.resolve(job, text))
end

--- The share of a variant's predicted time that a slice of the problem takes.
---@param text string
---@param slice table<string, string|integer>
---@return number
function M.share_of_slice(text, slice)
    local variant = space.resolve(job, text)
    local function time_of(each)
        return variant.loop.predict(variant, variants.job_of(variant.loop, each))
    end
    return time_of(jobs.new(slice, jobs_machine)) / time_of(job)
end

---@param text string
---@return number
function M.throttling(text)
    local variant = space.resolve(job, text)
    return power.throttling(variant, variants.job_of(variant.loop, job))
end

---@return { multiply_adds_per_second: number, bytes_per_second: number }
function M.limits()
    local words = job.view.in_words and job.view.a.multiplied_as.bits / 16 or 1
    words = words * (job.problem.split_into and 3 or 1)
    return {
        multiply_adds_per_second = job.estimate.multiply_rate / words * job.sms * 1e6,
        bytes_per_second = job.estimate.memory_rate * 1e6,
    }
end

---@param source string
---@param variant? Variant
---@return table
local function to_compile(source, variant)
    local result = { source = source, compiler = job.target.compiler, flags = job.target.flags }
    local seen = variant and variants.job_of(variant.loop, job) or job
    result.least_version, result.needed_by = compiler.least_version(seen, variant)
    return result
end

---@param text? string default: the model's first choice
---@return table
function M.render(text)
    local variant = space.resolve(job, text or space.rank(job, false, "reader")[1].text)
    local seen = variants.job_of(variant.loop, job)
    local plan = variant.loop.plan(variant, seen)
    local recipe = variant.loop.recipe(plan)
    local source = render(variant.loop.frame, jobs.template_names(seen), plan, { recipe = recipe })
    local result = to_compile(source, variant)
    result.variant = variants.format(variant)
    result.recipe = recipe:export()
    result.recipe.unproven = variant.loop.unproven or nil
    return result
end

---@param sizes { view: integer, sample: integer, before_views: integer } bytes, of the library's structs
---@return table
function M.render_checker(sizes)
    local types, asked = { dtypes.f32 }, job_as_asked()
    for _, operand in ipairs(asked.problem.operands) do
        types[#types + 1] = not util.index_of(types, operand.dtype) and operand.dtype or nil
    end
    local names = { types = types, dtypes = dtypes, reducers = reducers, sizes = sizes }
    return to_compile(render("check/checker.c", jobs.template_names(asked), names))
end

---@param request_size integer bytes, of the library's struct
---@return table
function M.render_packer(request_size)
    local names = { types = { dtypes.f32, dtypes.f16, dtypes.bf16, dtypes.e4m3 }, request_size = request_size }
    return to_compile(render("pack/packer.c", jobs.template_names(job), names))
end

---@return table
function M.render_unpacker()
    local source, recipe = unpacker(job)
    local result = to_compile(source)
    result.recipe = recipe:export()
    return result
end

---@param request_size integer bytes, of the library's struct
---@return table
function M.render_pattern(request_size)
    return to_compile(render("check/pattern.c", jobs.template_names(job), { types = {}, request_size = request_size }))
end

return M
