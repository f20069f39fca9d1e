--- How an input lies in memory, dense or as packed weights (W4A16, W8A16), and what that asks of a GPU main loop.
local costs = require("tables.costs")
local util = require("lib.util")

---@class Storage
---@field dequantised boolean in registers, on its way to the matrix instruction; no tensor map describes it
---@field tile_bytes fun(channels: integer, depth: integer): integer, integer of its elements, and of their scales
---@field dequantise_time fun(elements: integer): number microseconds of one SM
---@field block_registers? integer to read 16 channels from shared memory, with their scales and zero points

local M = {}

---@type Storage
local dense = {
    dequantised = false,
    tile_bytes = function(channels, depth)
        return channels * depth * 2, 0
    end,
    dequantise_time = function()
        return 0
    end,
}

---@param weights Weights
---@return Storage
local function packed(weights)
    return {
        dequantised = true,
        tile_bytes = function(channels, depth)
            local groups = weights.group and util.ceil_div(depth, weights.entry_depth) or 0
            return channels * depth * weights.dtype.bits // 8, channels * groups * weights.entry_bytes
        end,
        dequantise_time = function(elements)
            return elements / costs.dequantise_rate
        end,
        block_registers = 10,
    }
end

---@param input Input
---@param problem Problem
---@return Storage
function M.of(input, problem)
    return input.name == "b" and problem.weights and packed(problem.weights) or dense
end

return M
