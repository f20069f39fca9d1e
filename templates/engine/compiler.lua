--- The least version of its compiler that a kernel needs, such as 1204 for 12.4. Targets and parts state theirs.
local host = require("host")
local parts = require("engine.parts")

local M = {}

---@param job Job as the variant's main loop sees it
---@param variant? Variant nil for a kernel that has none, such as the checker
---@return integer version 0 if any will do
---@return string needed_by
function M.least_version(job, variant)
    local target = job.target
    local least, needed_by = target.least_compiler or 0, target.name
    local function need(version, what)
        if version and version > least then
            least, needed_by = version, what
        end
    end
    if variant and variant.loop.least_compiler then
        need(variant.loop.least_compiler(job), ("the %s main loop"):format(variant.loop.name))
    end
    if variant and target.kind == "gpu" then
        local multiplied, result = job.view.a.multiplied_as or job.view.a.dtype, job.problem.d.dtype
        local multiplies_fp8 = multiplied.bits == 8 and multiplied.specials
        need(multiplies_fp8 and not variant.loop.has_own_fp8_mma and target.least_compiler_for_fp8_mma, "FP8 mma.sync")
        need(result.bits == 8 and target.least_compiler_for_fp8_rounding, "rounding to FP8")
        if variant.reduce then
            need(parts("reductions").named[variant.reduce].least_compiler, "reduce=" .. variant.reduce)
        end
    end
    return least, needed_by
end

--- Without a compiler nothing is known, so nothing is ruled out.
---@param job Job
---@param least integer
---@return boolean
function M.is_older_than(job, least)
    return least > 0 and (host.compiler_version(job.target.compiler) or least) < least
end

return M
