--- The recipe's side of formats/scales.c, and of the microscales that the caller gives.
local M = {}

---@param recipe Recipe
---@param job Job
function M.add_scales(recipe, job)
    for _, input in ipairs({ job.view.a, job.view.b }) do
        if job.problem.operands[input.name .. "_microscales"] then
            recipe:matrix("const uint8", input.name .. "_microscales")
        end
        if input.scale then
            recipe:matrix("const float", input.name .. "_scale")
            for segment = 1, input.scale.segments - 1 do
                recipe:argument("int", "segment_" .. segment)
            end
        end
    end
    if job.problem.block_scaled then
        recipe:argument("int", "k_blocks", ("ceil_div(k, %d)"):format(job.view.in_words and 64 or 128))
    end
end

return M
