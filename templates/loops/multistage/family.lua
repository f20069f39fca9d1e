--- What `tiled` and `skinny` share. They are one multistage loop, and differ in how warps share out a tile.
local costs = require("tables.costs")
local geometry = require("loops.multistage.geometry")
local kernel = require("gpu.kernel")
local model = require("gpu.model")
local product = require("engine.product")
local util = require("lib.util")

---@class Multistage: Loop
---@field warp_counts fun(variant: Variant): WarpCounts
---@field steps_in_flight fun(variant: Variant): integer while one is multiplied
---@field can_prefetch? boolean

local M = {}

local VECTOR_BYTES = 16
local CACHED_INSTRUCTIONS = 1024

--- A buffer load has 31 bits for the bytes between a wave's lanes. These are arguments so that a launch checks them.
---@param recipe Recipe
---@param plan GpuPlan
local function check_spans(recipe, plan)
    local job = plan.job
    for _, input in ipairs({ job.view.a, job.view.b }) do
        local name = input.name
        if input.storage.dequantised then
            recipe:argument("int", "b_span", "packed_depth * 32")
        elseif input.alignment == VECTOR_BYTES then
            local row_vectors = math.min(math.max(plan.tile[input.columns], 16), 64) // 8
            local rows = job.view.instruction.lanes // row_vectors
            recipe:argument("int", name .. "_span", ("min(%s - 1, %d) * %s_ld * 2"):format(input.rows, rows, name))
        end
        if input.scale and input.scale.block_channels then
            recipe:argument("int", name .. "_scale_span", ("64 * %s_scale_ld * 4"):format(name))
        end
    end
end

---@param variant Variant
---@param job Job
---@return GpuPlan
local function plan_of(variant, job)
    local in_flight, grid = variant.loop.steps_in_flight(variant), geometry.grid(variant, job)
    return kernel.plan(variant, job, grid.sums, {
        instruction = job.view.instruction,
        swapped = grid.swapped,
        threads = grid.threads,
        shared_bytes = geometry.shared_bytes(variant, job, in_flight),
        ctas_per_sm = geometry.ctas_per_sm(variant, job, in_flight),
        stores_vectors = kernel.stores_vectors(job, grid.sums, grid.swapped),
        grid = grid,
        ring = geometry.ring(variant, job, in_flight),
    })
end

---@param plan GpuPlan
---@return Recipe
local function recipe_of(plan)
    return kernel.recipe(plan, function(recipe, job)
        product.add_inputs(recipe, job)
        if job.target.buffer_format then
            check_spans(recipe, plan)
        end
    end)
end

--- One step's products on an SM that has nothing else to do.
---@param variant Variant
---@param job Job
---@param in_flight integer
---@return number microseconds
local function math_time(variant, job, in_flight)
    local tile, view = variant.tile, job.view
    local time = tile.m * tile.n * tile.k * (view.widens and 2 or 1) / job.estimate.multiply_rate
    if job.target.warpgroup_instruction and not view.by_warps then
        return time * costs.warp_math
    end
    local lane_multiplies = tile.m * tile.n * tile.k * 2 / view.a.dtype.bytes / geometry.grid(variant, job).threads
    if view.instruction.by_lanes and lane_multiplies > CACHED_INSTRUCTIONS then
        return time * costs.multistage_long_loop
    end
    -- The more accumulator registers it has, the more often the compiler moves sums in and out of them.
    local beyond = math.max(geometry.registers(variant, job, in_flight) / geometry.ORDINARY_REGISTERS - 1, 0)
    return time * (1 + beyond * costs.multistage_moving_sums)
end

--- Each warp reads its own rows and columns from shared memory, and dequantises them for itself.
---@param variant Variant
---@param job Job
---@return number microseconds
local function predict(variant, job)
    local in_flight, tile, view = variant.loop.steps_in_flight(variant), variant.tile, job.view
    local grid, ring = geometry.grid(variant, job), geometry.ring(variant, job, in_flight)
    local a_readers = grid.swapped and grid.lhs_warps or grid.rhs_warps
    local b_readers = grid.swapped and grid.rhs_warps or grid.lhs_warps
    local shared_bytes = (ring.a.bytes * (a_readers + 1) + ring.b.bytes * (b_readers + 1)) * ring.stored_parts
    local shared_time = shared_bytes / costs.multistage_shared_rate
    local converting = view.b.storage.dequantise_time(tile.n * tile.k * b_readers)
    for _, input in ipairs({ view.a, view.b }) do
        local is_reworked = view.widens or input.alignment < VECTOR_BYTES
        converting = converting + (is_reworked and ring[input.name].bytes / costs.multistage_rework_rate or 0)
    end
    local is_aligned = geometry.is_aligned(view)
    return model.predict(variant, job, {
        step = model.soft_max(math_time(variant, job, in_flight), shared_time, converting)
            + costs.multistage_interference * (shared_time + converting)
            + costs.multistage_warp_step * grid.warps,
        step_latency = is_aligned and costs.multistage_step_latency / in_flight or costs.multistage_unaligned_latency,
        tile = costs.multistage_tile_latency + tile.m * tile.n / costs.direct_store_rate,
        once = 0,
        bytes_in_flight = (is_aligned and in_flight or 1) * (ring.a.bytes + ring.b.bytes),
        ctas_per_sm = geometry.ctas_per_sm(variant, job, in_flight),
    })
end

--- The numbers of steps in flight that are worth trying, likeliest first. Those in registers cost more than stages do.
---@param variant Variant
---@param job Job
---@param asynchronous integer[] for inputs that are both copied so
---@return integer[]
function M.depths(variant, job, asynchronous)
    local ring, view = geometry.ring(variant, job, 1), job.view
    local likely = ring.a.is_async and ring.b.is_async and asynchronous
        or (ring.stored_parts > 1 or math.max(view.a.alignment, view.b.alignment) < VECTOR_BYTES) and { 1 }
        or { 2, 1 }
    return util.filter(likely, function(in_flight)
        return geometry.fits(variant, job, in_flight, variant.ctas or 1)
    end)
end

--- Completes a loop that has its name, parameters, `refuse`, `warp_counts` and `steps_in_flight`.
---@param own table
---@return Multistage
function M.loop(own)
    return util.merge({
        frame = kernel.FRAME,
        source = "loops/multistage/loop.cu",
        input_path = "shared",
        geometry = { "tile", "warps", "stages", "depth" },
        plan = plan_of,
        recipe = recipe_of,
        predict = predict,
        two_can_share_an_sm = function(variant, job)
            return geometry.fits(variant, job, 1, 2)
        end,
    }, own)
end

return M
