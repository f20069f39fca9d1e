--- What `tcgen05.mma` is told of its types and its shape.
local M = {}

local KINDS = { f16 = "f16", bf16 = "f16", tf32 = "tf32", i8 = "i8", e4m3 = "f8f6f4", e5m2 = "f8f6f4" }
local SCALED_KINDS = { e4m3 = "mxf8f6f4", e5m2 = "mxf8f6f4", e2m1 = "mxf4nvf4" }
local FORMATS = { f16 = 0, bf16 = 1, tf32 = 2, i8 = 1, e4m3 = 0, e5m2 = 1, e2m1 = 1 } -- each within its kind
local SUM_FORMATS = { f32 = 1, i32 = 2 }
local SCALE_FORMATS = { e4m3 = 0, e8m0 = 1 }

---@param view View
---@return string
function M.kind(view)
    return (view.microscales and SCALED_KINDS or KINDS)[view.a.multiplied_as.name]
end

--- The instruction descriptor. With microscales, the kernel adds which of a word's scales an MMA begins with.
---@param job Job
---@param layout Stage
---@return integer
function M.descriptor(job, layout)
    local lhs, rhs, microscales = layout.lhs, layout.rhs, job.view.microscales
    local rows = lhs.extent * (layout.paired and 2 or 1)
    local types = FORMATS[lhs.multiplied_as.name] << 7 | FORMATS[rhs.multiplied_as.name] << 10
    local transposes = (lhs.k_major and 0 or 1) << 15 | (rhs.k_major and 0 or 1) << 16
    local own = microscales and SCALE_FORMATS[microscales.dtype.name] << 23 or SUM_FORMATS[job.problem.sum.name] << 4
    return own | types | transposes | rhs.extent // 8 << 17 | rows // 16 << 24
end

return M
