--- The `cpu` main loop: each task packs panels of a tile's inputs as floats and runs one micro-kernel over them.
local epilogue = require("epilogue.recipe")
local invariance = require("engine.invariance")
local lora = require("fusion.lora")
local product = require("engine.product")
local shape = require("lib.shape")
local util = require("lib.util")

local TILE_MS, TILE_NS, TILE_KS = { 24, 96, 264, 528, 1056 }, { 64, 128, 256, 512 }, { 128, 256 }
local CHUNK_ROWS = 8 -- which divides each of those heights
local PACK_RATE = 3e3 -- elements a microsecond
local TASK_LATENCY = 2 -- microseconds

---@param sides integer[]
---@param size integer
---@return integer[] those below `size`, and the first that covers it
local function up_to(sides, size)
    local previous = 0
    return util.filter(sides, function(side)
        local wanted = previous < size
        previous = side
        return wanted
    end)
end

--- Sorted weights may have steps of zeros among them.
---@param recipe Recipe
---@param job Job
---@return nil
local function count_padding(recipe, job)
    if job.problem.weights and job.problem.weights.sorted then
        recipe:value("given_k", "k")
        recipe:argument("int", "given_k")
        recipe:value("k", "k + %d", job.problem.weights.padding)
    end
end

--- `micro`: the rows, and the vectors across them, whose sums stay in registers.
---@type Parameter
local micro = {
    name = "micro",
    values = { shape.of(6, 4), shape.of(12, 2), shape.of(6, 2), shape.of(4, 2), shape.of(1, 4) },
    refuse = function(variant, job)
        local rows, vectors = variant.micro.m, variant.micro.n
        return (rows + 1) * vectors >= job.target.vector_registers and "the sums do not fit in registers" or nil
    end,
}

---@type Parameter
local tile = {
    name = "tile",
    values = shape.all(TILE_MS, TILE_NS, TILE_KS),
    choices = function(_, job)
        local size = job.estimate
        return shape.all(up_to(TILE_MS, size.m), up_to(TILE_NS, size.n), up_to(TILE_KS, math.max(size.k, 1)))
    end,
    refuse = function(variant, job)
        return invariance.refuse_depth(job, variant.tile, TILE_KS[1])
    end,
}

---@type Loop
return {
    name = "cpu",
    frame = "loops/cpu.c",
    shape = { tile, micro },
    pipeline = {},
    invariant_rank = 1,
    reads_any_alignment = true,

    refuse = function(job, scheduler)
        if job.target.kind ~= "cpu" then
            return "the cpu main loop needs the cpu back end"
        end
        local plain = scheduler.one_tile_each and scheduler.whole_tiles
        return not plain and "the cpu back end hands out whole tiles as its threads come free" or nil
    end,

    plan = function(variant, job)
        return {
            job = job,
            variant = variant,
            tile = variant.tile,
            micro = variant.micro,
            expanding = job.problem.lora ~= false,
            chunk = { rows = CHUNK_ROWS, columns = variant.tile.n },
        }
    end,

    recipe = function(plan)
        local m, n, k = plan.tile.m, plan.tile.n, plan.tile.k
        local recipe, first, last = product.recipe(plan.job, plan.tile, count_padding)
        product.add_inputs(recipe, plan.job)
        local floats = m * (k + 16) + k * n + m * (n + 16) + m + n -- as `Shared` in cpu.c
        local adapting = lora.first_kernels(recipe, plan.variant, plan.job)
        local shared_bytes = floats * plan.job.problem.sum.bytes
        local main = { name = "gemm", grid = "tiles", threads = 1, shared_bytes = shared_bytes, main = true }
        local reducing = epilogue.add_reductions(recipe, plan.job, plan.chunk)
        for _, kernel in ipairs(util.concat(adapting, first, { main }, reducing, { last })) do
            recipe:kernel(kernel)
        end
        return recipe
    end,

    predict = function(variant, job)
        local estimate, rows, vectors = job.estimate, variant.micro.m, variant.micro.n
        local m = util.round_up(math.min(variant.tile.m, estimate.m), rows)
        local n = util.round_up(math.min(variant.tile.n, estimate.n), vectors * job.view.vector_lanes)
        local tiles = util.ceil_div(estimate.m, variant.tile.m) * util.ceil_div(estimate.n, variant.tile.n)
            * estimate.batch
        -- Loads and latency hold a small micro-kernel back; so does reloading the sums for each panel.
        local drag = math.max(8 / (rows * vectors), 1) + 0.3 * (rows + vectors) / (rows * vectors) + 16 / variant.tile.k
        local task = m * n * estimate.k / estimate.multiply_rate * drag
            + ((m + n) * estimate.k + m * n) / PACK_RATE
        return util.ceil_div(tiles, job.sms) * (task + TASK_LATENCY)
    end,
}
