--- Routed (MoE) GEMM: a grouped one whose groups follow from the router's ids. A first kernel sorts the slots. A
--- second then gathers A's rows, or a last one sums D's. With only a few slots, each is a group of its own and reads
--- its token where that lies, so that neither of the first two runs.

---@class RoutingFusion: Fusion
local M = { name = "routing" }

local MOST_FEW_SLOTS = 64
local EXPERTS_TO_A_SLOT = 8 -- with fewer, many slots would read the same weights
local ROW_BYTES = 128 -- a multiple of which a row in scratch has

function M.registers(_, job)
    return job.problem.route == "dispatch" and 2 or 0
end

---@param job Job
---@return integer
local function few_slots(job)
    local problem = job.problem
    local count = math.min(math.max(problem.top_k, problem.groups // EXPERTS_TO_A_SLOT), problem.groups, MOST_FEW_SLOTS)
    return job.target.kind == "gpu" and count or 0
end

--- Gives A's name to the gathered rows.
---@param recipe Recipe
---@param job Job
---@return Kernel
local function gather(recipe, job)
    local type = job.problem.a.dtype
    recipe:value("gathers", job.view.a.prepared and "1" or "1 - has_few_slots")
    recipe:value("gathered_ld", "ceil_div(k, %d) * %d", ROW_BYTES // type.bytes, ROW_BYTES // type.bytes)
    recipe:scratch("gathered", ("gathers * m * gathered_ld * %d"):format(type.bytes))
    recipe:value("tokens_of_a", "a")
    recipe:value("tokens_ld", "a_ld")
    recipe:value("token_length", "k")
    recipe:value("a", "a + gathers * (gathered - a)")
    recipe:value("a_ld", "a_ld + gathers * (gathered_ld - a_ld)")
    recipe:value("a_rows", "tokens + gathers * (m - tokens)")
    recipe:argument("const " .. type.storage .. " *", "tokens_of_a")
    recipe:argument(type.storage .. " *", "gathered")
    recipe:argument("int64", "tokens_ld")
    recipe:argument("int64", "gathered_ld")
    recipe:argument("int", "token_length")
    recipe:argument("int", "a_rows")
    return { name = "gather_rows", grid = "gathers * tokens", threads = job.problem.pass_threads }
end

--- Gives D's name to the rows that will be summed.
---@param recipe Recipe
---@param job Job
---@return Kernel
local function combine(recipe, job)
    local problem = job.problem
    local type, weights = problem.d.dtype, problem.operands.route_weights
    recipe:value("tokens_of_d", "d")
    recipe:value("tokens_ld", "d_ld")
    recipe:value("d_ld", "ceil_div(n, %d) * %d", ROW_BYTES // type.bytes, ROW_BYTES // type.bytes)
    recipe:scratch("d", ("m * d_ld * %d"):format(type.bytes))
    recipe:value("row_blocks", "ceil_div(n, %d)", problem.pass_columns)
    recipe:argument(type.storage .. " *", "tokens_of_d")
    recipe:argument("int64", "tokens_ld")
    recipe:argument("int", "row_blocks")
    if weights then
        recipe:argument("const " .. weights.dtype.storage .. " *", "route_weights")
    end
    return { name = "combine_rows", grid = "tokens * row_blocks", threads = problem.pass_threads }
end

--- After this, the recipe's m, a, d and group_ends are those of a grouped GEMM.
---@param recipe Recipe
---@param job Job
---@return Kernel[] before the main one
---@return Kernel? after it
function M.add_to_recipe(recipe, job)
    local problem, instruction = job.problem, job.view.instruction
    recipe:value("tokens", "m")
    recipe:value("m", "m * %d", problem.top_k)
    recipe:value("has_few_slots", "1 - min(max(m - %d, 0), 1)", few_slots(job))
    recipe:scratch("group_ends", tostring(4 * problem.groups))
    recipe:scratch("slot_rows", "4 * m")
    recipe:argument("const int *", "route_ids")
    recipe:argument("int *", "sorted_ends", "group_ends")
    recipe:argument("int *", "slot_rows")
    recipe:argument("int", "has_few_slots")
    local sort = {
        name = "sort_slots",
        grid = ("(1 - has_few_slots) * %d"):format(problem.groups),
        threads = instruction and problem.sort_warps * instruction.lanes or 1,
        shared_bytes = 16 * problem.sort_warps,
    }
    if problem.route == "dispatch" then
        return { sort, gather(recipe, job) }
    end
    return { sort }, combine(recipe, job)
end

return M
