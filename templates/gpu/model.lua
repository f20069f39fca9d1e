--- The cost model of every GPU main loop: the slowest of the SMs, L2 and memory, plus what cannot be hidden.
--- It only has to put good variants early; the tuner measures the rest.
local costs = require("tables.costs")
local grids = require("gpu.grid")
local kernel = require("gpu.kernel")
local lora = require("fusion.lora")
local prepare = require("formats.prepare")
local reductions = require("gpu.reduction")
local util = require("lib.util")

--- What a main loop says of itself. Times are in microseconds.
---@class LoopCosts
---@field step number one step of k, when its inputs are at hand
---@field step_latency number what a step adds unless another CTA on the SM covers for it
---@field tile number what each tile adds
---@field once number what the kernel adds
---@field bytes_in_flight integer
---@field ctas_per_sm integer its occupancy

local M = {}

local LINE_ELEMENTS = 64

--- Like the largest, but larger where others come close, since resources never overlap perfectly.
---@param a number
---@param b number
---@param c number
---@return number
function M.soft_max(a, b, c)
    local power = costs.overlap_power
    return (a ^ power + b ^ power + c ^ power) ^ (1 / power)
end

--- The bytes that must come from memory.
---@param variant Variant
---@param job Job
---@param grid Grid
---@param load Load
---@return number
local function memory_bytes(variant, job, grid, load)
    local size = job.estimate
    local a_bytes, b_bytes = size.m * size.k * 2, size.n * size.k * 2 * job.view.b.density
    local d_bytes = size.m * size.n * job.problem.d.dtype.bytes
    local bands = util.ceil_div(grid.tiles_m, variant.band)
    local b_passes = b_bytes > costs.cached_bytes and bands or 1
    local unshared = (load.unshared or 0) * costs.unshared_misses * math.min(b_bytes / costs.cached_bytes, 1)
    unshared = unshared + (job.problem.groups and costs.drifting_misses or 0)
    b_passes = b_passes + unshared * math.min(grid.tiles_m - 1, 4)
    return size.batch * (a_bytes * costs.a_misses + b_bytes * b_passes + d_bytes * costs.d_misses)
end

--- Memory is at its quickest when every SM asks for B, in runs of more than a line, and no two ask for the same.
---@param variant Variant
---@param job Job
---@param grid Grid
---@param ctas integer
---@return number
local function memory_slowdown(variant, job, grid, ctas)
    local b = job.view.b
    if variant.loop.input_path ~= "tma" or b.storage.dequantised then
        return 1
    end
    local has_short_runs = b.k_major and variant.tile.k == LINE_ELEMENTS
    return 1
        + costs.memory_idle_sms * math.max(1 - ctas / job.sms, 0)
        + (has_short_runs and costs.memory_short_runs or 0)
        + (grid.tiles_m > 1 and costs.memory_repeated_loads or 0)
end

--- The share of an input's loads that reach L2. Nearby SMs' loads of one line are merged, unless they are multicast.
---@param job Job
---@param input Input
---@param sharers integer the CTAs of a team that read one tile of it
---@param streams number the different tiles of it that are being read at once
---@return number
local function share_reaching_l2(job, input, sharers, streams)
    -- Rows that start off a line, as dense ones of this length do, take two requests for each.
    local straddles = input.alignment == 16 and job.estimate[input.columns] % LINE_ELEMENTS ~= 0
    if sharers > 1 then
        return costs.multicast_load / sharers * (straddles and costs.straddling_multicast or 1)
    elseif straddles then
        return costs.straddling_load
    end
    local nearby = costs.merging_sms
    return math.max(streams * (1 - math.exp(-nearby / streams)) / nearby, costs.least_unmerged)
end

--- The bytes that come from L2 for one step of one CTA.
---@param variant Variant
---@param job Job
---@param grid Grid
---@param load Load
---@return number
local function l2_step_bytes(variant, job, grid, load)
    local team, tile = grid.team, variant.tile
    local running = math.min(load.teams, grid.slots)
    local rows = math.min(math.max(variant.band, running / grid.tiles_n), grid.tiles_m)
    local columns = math.max(running / (variant.split or 1) / rows, 1)
    local apart = running * (load.unshared or 0)
    local a_streams = math.max(running / math.min(columns, grid.tiles_n), apart) * team.m
    local a_share = share_reaching_l2(job, job.view.a, team.n, a_streams)
    local b_share = share_reaching_l2(job, job.view.b, team.m, math.max(running / rows, apart) * team.n)
    -- Without clusters, CTAs that follow one another go to neighbouring SMs.
    if team == grids.ALONE and not (variant.split or load.unshared) and rows > 1 then
        b_share = b_share * costs.neighbour_merging
    end
    local b_rows = math.min(tile.n, job.estimate.n) * job.view.b.density * b_share
        + lora.extra_columns(variant, job) * a_share
    return (math.min(tile.m, job.estimate.m) * a_share + b_rows) * tile.k * 2
end

--- The rows or columns of an input's tile, by what they cost an SM to fetch. TMA is several times slower at boxes that
--- start off a line, as they do where a tile runs across k and is not whole lines wide.
---@param variant Variant
---@param job Job
---@param input InputView
---@param sharers integer the CTAs of a team that each fetch a part of it
---@return number
local function fetched_extent(variant, job, input, sharers)
    local extent, size = variant.tile[input.axis], job.estimate[input.axis]
    if variant.loop.input_path ~= "tma" or input.k_major or extent >= size or extent % LINE_ELEMENTS == 0 then
        return math.min(extent, size)
    end
    return util.round_up(extent, LINE_ELEMENTS) * math.max(costs.straddling_boxes / sharers, 1)
end

---@param variant Variant
---@param job Job
---@param own LoopCosts
---@return number microseconds
function M.predict(variant, job, own)
    local grid, tile = grids.of(variant, job), variant.tile
    local load = variant.scheduler.load(variant, grid)
    local team_size = grid.team.m * grid.team.n
    local ctas = load.teams * team_size
    local sms = grids.usable_sms(job, kernel.cluster_size(variant, job))
    local per_sm = util.ceil_div(ctas, sms)
    local together = math.min(per_sm, own.ctas_per_sm)
    local rounds = util.ceil_div(per_sm, together)

    local rows = fetched_extent(variant, job, job.view.a, grid.team.n)
    local columns = fetched_extent(variant, job, job.view.b, grid.team.m)
    local step_bytes = (rows + columns * job.view.b.density + lora.extra_columns(variant, job)) * tile.k * 2
    local fetch_rate = math.min(costs.sm_fetch_rate, together * own.bytes_in_flight / costs.fetch_latency)
    local step = M.soft_max(own.step + own.step_latency / together, step_bytes / fetch_rate, 0)
    local sm_time = per_sm * (load.steps_each * step + load.tiles_each * own.tile / together)

    local steps = grid.tiles * team_size * grid.k_steps
    local l2_time = steps * l2_step_bytes(variant, job, grid, load) / (costs.l2_rate * job.sms)
    local memory_time = memory_bytes(variant, job, grid, load) / (job.estimate.memory_rate * costs.memory_efficiency)
    memory_time = memory_time * memory_slowdown(variant, job, grid, ctas)
    -- Large GEMMs reach the power limit, where all work costs time, on whichever SM it is done.
    local energy_time = steps * own.step / job.sms * costs.energy_of_math + l2_time * costs.energy_of_l2

    local tile_bytes = tile.m * tile.n * job.problem.sum.bytes
    load.partials = load.partials and load.partials * team_size
    local reduction = reductions.of(variant).predict(load, tile_bytes, costs)
    -- With room on the SM, the next kernel starts to load while this one ends, but two of its CTAs may land together.
    local has_room = own.ctas_per_sm > per_sm
    local launch = has_room and costs.overlapped_launch or costs.launch
    sm_time = sm_time * (has_room and costs.crowding or 1)
    local team_latency = team_size > 1 and costs.team_latency or 0
    local fixed = launch + own.once + (rounds - 1) * costs.cta_turnover + team_latency
    fixed = fixed + prepare.predict(job) + lora.predict(variant, job)
    return fixed + reduction + M.soft_max(sm_time, l2_time, memory_time) + energy_time
end

return M
