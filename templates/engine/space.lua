--- The search space. It follows from the parameters that the parts declare, and is walked depth first.
local compiler = require("engine.compiler")
local groups = require("fusion.groups")
local guesses = require("engine.guesses")
local invariance = require("engine.invariance")
local parts = require("engine.parts")
local refuse = require("lib.refuse")
local unproven = require("engine.unproven")
local util = require("lib.util")
local variants = require("engine.variant")

---@class Ranked
---@field text string
---@field microseconds number
---@field unproven boolean its main loop is

---@class Walk
---@field job Job its two functions get this as the variant's main loop sees it
---@field visit fun(variant: Variant, job: Job): boolean? true ends the walk; the variant is reused: copy what you keep
---@field options fun(parameter: Parameter, variant: Variant, job: Job): Value[]
---@field reason? string why the variant that came furthest was refused
---@field depth? integer
---@field tries_left? integer variants that may yet be refused for their workspace, before the walk gives up

local M = {}

-- Most parameters have no bearing on the workspace, so a variant that does not fit has millions like it.
local MOST_TRIES = 500

---@param parameter Parameter
---@param variant Variant
---@param job Job
---@return Value[]
local function choices_of(parameter, variant, job)
    return parameter.choices and parameter.choices(variant, job) or parameter.values
end

--- The choices that the model tells apart.
---@param parameter Parameter
---@param variant Variant
---@param job Job
---@return Value[]
local function main_choices_of(parameter, variant, job)
    local choices = choices_of(parameter, variant, job)
    return parameter.refinement and { choices[1] } or choices
end

---@param walk Walk
---@param depth integer
---@param reason string
local function note_refusal(walk, depth, reason)
    if depth > (walk.depth or -1) then
        walk.depth, walk.reason = depth, reason
    end
end

---@param variant Variant
---@param job Job
---@return boolean
local function fits_workspace(variant, job)
    local workspace = job.problem.workspace
    return not workspace or variant.loop.recipe(variant.loop.plan(variant, job)):scratch_bound(job) <= workspace
end

---@param walk Walk
---@param job Job as the variant's main loop sees it
---@param variant Variant
---@param parameters Parameter[]
---@param depth integer
---@return boolean? ended
local function descend(walk, job, variant, parameters, depth)
    local parameter = parameters[depth]
    if not parameter then
        if fits_workspace(variant, job) then
            return walk.visit(variant, job)
        end
        note_refusal(walk, depth, "it needs more workspace than the call gives")
        walk.tries_left = walk.tries_left and walk.tries_left - 1
        return walk.tries_left == 0
    end
    if parameter.applies and not parameter.applies(variant, job) then
        return descend(walk, job, variant, parameters, depth + 1)
    end
    for _, value in ipairs(walk.options(parameter, variant, job)) do
        variant[parameter.name] = value
        local reason = parameter.refuse and parameter.refuse(variant, job)
        if reason then
            note_refusal(walk, depth, reason)
        elseif descend(walk, job, variant, parameters, depth + 1) then
            return true
        end
    end
    variant[parameter.name] = nil
    return false
end

---@param walk Walk
---@param loop Loop
---@param schedulers Scheduler[]
local function explore(walk, loop, schedulers)
    local job = variants.job_of(loop, walk.job)
    for _, scheduler in ipairs(schedulers) do
        local variant = { loop = loop, scheduler = scheduler }
        local reason = loop.refuse(job, scheduler)
            or invariance.refuse_loop(walk.job, loop, scheduler)
            or groups.refuse_scheduler(job, scheduler)
        if reason then
            note_refusal(walk, 0, reason)
        elseif descend(walk, job, variant, variants.parameters(loop, scheduler), 1) then
            return
        end
    end
end

---@param job Job
---@param variant Variant
---@param order integer
---@return table
local function entry_for(job, variant, order)
    local seen = variants.job_of(variant.loop, job)
    local microseconds = variant.loop.predict(variant, seen)
    return {
        text = variants.format(variant),
        microseconds = microseconds,
        unproven = variant.loop.unproven or false,
        priority = microseconds,
        order = order,
        least_compiler = compiler.least_version(seen, variant),
        tile = variant.loop.name .. tostring(variant.tile),
        method = variant.loop.name .. variant.scheduler.name .. (variant.reduce or "") .. (variant.ctas or ""),
    }
end

---@param ranking table[]
---@return Ranked[]
local function sorted(ranking)
    table.sort(ranking, function(a, b)
        return a.priority < b.priority or (a.priority == b.priority and a.order < b.order)
    end)
    return ranking
end

---@param ranking table[]
---@param job Job
---@return Ranked[]
local function compilable(ranking, job)
    return util.filter(ranking, function(entry)
        return not compiler.is_older_than(job, entry.least_compiler)
    end)
end

--- Variants that are alike share the model's errors, so each one ahead puts the next of its kind further back.
---@param ranking table[] sorted
---@return Ranked[]
local function varied(ranking)
    local ahead = {}
    for _, entry in ipairs(ranking) do
        local same_tile, same_method = ahead[entry.tile] or 0, ahead[entry.method] or 0
        entry.priority = entry.microseconds * (1 + 0.03 * math.sqrt(same_tile) + 0.02 * math.sqrt(same_method))
        ahead[entry.tile], ahead[entry.method] = same_tile + 1, same_method + 1
    end
    return sorted(ranking)
end

--- The first legal variant that keeps as much of `near` as it can, early parameters first, and has all of `given`.
--- If the nearest does not fit the workspace, there is none.
---@param job Job
---@param loop Loop
---@param schedulers Scheduler[]
---@param near table<string, any>
---@param given table<string, Value>
---@param any_value boolean whether to go beyond the choices that are worth trying
---@return Variant?
---@return string? reason
local function first_like(job, loop, schedulers, near, given, any_value)
    local found
    local walk = { job = job, tries_left = next(near) and 1 or MOST_TRIES }
    function walk.options(parameter, variant, seen)
        if given[parameter.name] ~= nil then
            return { given[parameter.name] }
        end
        local choices = choices_of(parameter, variant, seen)
        local kept = util.index_of(choices, near[parameter.name]) and { near[parameter.name] } or {}
        return util.concat(kept, choices, any_value and parameter.values or {})
    end
    function walk.visit(variant)
        found = util.merge(variant)
        return true
    end
    explore(walk, loop, schedulers)
    return found, walk.reason
end

--- Puts a shipped winner first, or the nearest thing to it that the job's epilogue and flags allow.
---@param ranking table[]
---@param job Job
---@param loops Loop[] that may be ranked
---@return Ranked[]
local function led_by_guess(ranking, job, loops)
    local text = guesses.winner_for(job)
    if not text then
        return ranking
    end
    local loop, schedulers, near = variants.parse(text)
    local given = { swap = near.swap, tile = near.tile, cluster = near.cluster }
    local with_ring = util.merge(given, { stages = near.stages, prefetch = near.prefetch })
    local function like(kept)
        return util.index_of(loops, loop) and first_like(job, loop, schedulers, near, kept, false)
    end
    local guess = like(with_ring) or like(given)
    if not guess then
        return ranking
    end
    local first = entry_for(job, guess, 0)
    local others = util.filter(ranking, function(entry)
        return entry.text ~= first.text
    end)
    return util.concat({ first }, others)
end

--- An unproven main loop that has a variant for the job, which only a sweep would try.
---@param job Job
---@return Loop?
function M.unproven_loop(job)
    for _, loop in ipairs(parts("loops")) do
        local variant = loop.unproven and first_like(job, loop, parts("schedulers"), {}, {}, false)
        if variant and #compilable({ entry_for(job, variant, 0) }, job) > 0 then
            return loop
        end
    end
    return nil
end

--- For a problem so odd that no variant is worth trying.
---@param job Job
---@param loops Loop[]
---@param reason? string why the likeliest was refused
---@return Variant
local function any_legal(job, loops, reason)
    for _, loop in ipairs(loops) do
        local variant = first_like(job, loop, parts("schedulers"), {}, {}, true)
        if variant then
            return variant
        end
    end
    local withheld = M.unproven_loop(job)
    if withheld then
        local message = "only the %s main loop serves this problem on %s, and only once `gemm-jit sweep` has tuned it"
        return refuse.unsupported(message, withheld.name, job.target.name)
    end
    return refuse.unsupported("no variant serves this problem on %s: %s", job.target.name, reason)
end

--- A walk, and the list to which it adds each variant that it visits.
---@param job Job
---@param options fun(parameter: Parameter, variant: Variant, job: Job): Value[]
---@return Walk
---@return Ranked[]
local function ranking_walk(job, options)
    local ranking, walk = {}, { job = job, options = options }
    function walk.visit(variant)
        ranking[#ranking + 1] = entry_for(job, variant, #ranking)
    end
    return walk, ranking
end

--- With `refinements`, all variants by predicted time. Without, one of each family, in the order to try them.
---@param job Job
---@param refinements boolean
---@param audience Audience
---@return Ranked[]
function M.rank(job, refinements, audience)
    local walk, ranking = ranking_walk(job, refinements and choices_of or main_choices_of)
    local loops = unproven.loops_for(audience)
    for _, loop in ipairs(loops) do
        explore(walk, loop, parts("schedulers"))
    end
    ranking[1] = ranking[1] or entry_for(job, any_legal(job, loops, walk.reason), 0)
    ranking = refinements and sorted(ranking) or led_by_guess(varied(sorted(ranking)), job, loops)
    -- If the compiler is too old for them all, compiling the first will name the version that it needs.
    local usable = compilable(ranking, job)
    ranking = #usable > 0 and usable or ranking
    return audience == "sweep" and unproven.interleaved(ranking) or ranking
end

--- For a kernel that will stand in for every size: one CTA to a tile, in a main loop that needs no scratch for that.
---@param job Job
---@return Ranked[]
function M.rank_general(job)
    local walk, ranking = ranking_walk(job, main_choices_of)
    local schedulers = util.filter(parts("schedulers"), function(scheduler)
        return scheduler.one_tile_each and scheduler.whole_tiles
    end)
    for _, loop in ipairs(unproven.loops_for("application")) do
        if loop.reads_any_alignment then
            explore(walk, loop, schedulers)
        end
    end
    return #ranking > 0 and sorted(ranking) or M.rank(job, false, "application")
end

---@param variant Variant
---@param given table<string, Value>
---@return string? name a given parameter that the variant does not have
local function left_out(variant, given)
    for _, name in ipairs(util.sorted_keys(given)) do
        if variant[name] == nil then
            return name
        end
    end
    return nil
end

--- What `given` leaves out is filled in with the model's best.
---@param job Job
---@param loop Loop
---@param schedulers Scheduler[]
---@param given table<string, Value>
---@return Variant?
---@return string? reason
local function best_with(job, loop, schedulers, given)
    local best, best_time
    local walk = { job = job }
    function walk.options(parameter, variant, seen)
        return given[parameter.name] ~= nil and { given[parameter.name] } or main_choices_of(parameter, variant, seen)
    end
    function walk.visit(variant, seen)
        if left_out(variant, given) then
            return
        elseif not best then -- a variant that is spelt in full has no rival, and needs no prediction
            best = util.merge(variant)
            return
        end
        best_time = best_time or loop.predict(best, seen)
        local time = loop.predict(variant, seen)
        if time < best_time then
            best, best_time = util.merge(variant), time
        end
    end
    explore(walk, loop, schedulers)
    if best then
        return best
    end
    local legal, reason = first_like(job, loop, schedulers, {}, given, true)
    local unused = legal and left_out(legal, given)
    if unused then
        return nil, unused .. " does not apply to it"
    end
    return legal, reason
end

--- The variant that `text` names. One that is spelt in full may have been stored when its loop had other geometries,
--- and then gets one of today's.
---@param job Job
---@param text string
---@return Variant
function M.resolve(job, text)
    local loop, schedulers, given = variants.parse(text)
    local variant, reason = best_with(job, loop, schedulers, given)
    if not variant and loop.geometry and given.tile and given.band then
        for _, name in ipairs(loop.geometry) do
            given[name] = nil
        end
        variant = best_with(job, loop, schedulers, given)
    end
    local message = "the variant '%s' cannot serve this problem on %s: %s"
    return variant or refuse.invalid(message, text, job.target.name, reason)
end

--- Whether a value is one step from another: for shapes, that one side alone differs.
---@param from Value
---@param to Value
---@return boolean
local function is_step(from, to)
    if type(from) ~= "table" or type(to) ~= "table" or from.k == 0 then
        return from ~= to
    end
    local differing = (from.m ~= to.m and 1 or 0) + (from.n ~= to.n and 1 or 0) + (from.k ~= to.k and 1 or 0)
    local growth = (to.m * to.n * to.k) / (from.m * from.n * from.k)
    return differing == 1 and growth >= 0.5 and growth <= 2
end

--- The variants that differ in one parameter, and in whatever that forces.
---@param job Job
---@param variant Variant
---@return Ranked[]
function M.neighbours(job, variant)
    local ranking, seen = {}, { [variants.format(variant)] = true }
    local function add(scheduler, given)
        local neighbour = first_like(job, variant.loop, { scheduler }, variant, given, false)
        local entry = neighbour and entry_for(job, neighbour, #ranking)
        if entry and not seen[entry.text] then
            seen[entry.text] = true
            ranking[#ranking + 1] = entry
        end
    end

    local before, loops_job = {}, variants.job_of(variant.loop, job)
    for index, parameter in ipairs(variants.parameters(variant.loop, variant.scheduler)) do
        local value = variant[parameter.name]
        for _, choice in ipairs(value ~= nil and choices_of(parameter, variant, loops_job) or {}) do
            if is_step(value, choice) then
                add(variant.scheduler, util.merge(before, { [parameter.name] = choice }))
            end
        end
        before[parameter.name] = value
        if index == #variant.loop.shape then
            for _, scheduler in ipairs(parts("schedulers")) do
                add(scheduler, before)
            end
        end
    end
    return compilable(sorted(ranking), job)
end

return M
