--- Parameter values such as 128x256x64 and 2x1. Equal shapes are the same table, so `==` compares them.

---@class Shape
---@field m integer
---@field n integer
---@field k integer 0 for a shape of two sides
---@field text string

local M = {}

---@type table<integer, Shape>
local known = {}

local printable = {
    __tostring = function(shape)
        return shape.text
    end,
}

---@param m integer
---@param n integer
---@param k? integer
---@return Shape
function M.of(m, n, k)
    local key = (m << 40) | (n << 20) | (k or 0)
    if not known[key] then
        local text = k and ("%dx%dx%d"):format(m, n, k) or ("%dx%d"):format(m, n)
        known[key] = setmetatable({ m = m, n = n, k = k or 0, text = text }, printable)
    end
    return known[key]
end

--- Every combination of the sides.
---@param ms integer[]
---@param ns integer[]
---@param ks integer[]
---@return Shape[]
function M.all(ms, ns, ks)
    local shapes = {}
    for _, m in ipairs(ms) do
        for _, n in ipairs(ns) do
            for _, k in ipairs(ks) do
                shapes[#shapes + 1] = M.of(m, n, k)
            end
        end
    end
    return shapes
end

return M
