--- Matrix instructions. Each leaves its sums in fragments, four to a lane.

---@class Instruction
---@field source string the template that wraps it in a function
---@field m integer rows of one instruction
---@field k integer

---@type table<string, Instruction>
return {
    mma_sync = { source = "primitives/mma_sync.cu", m = 16, k = 16 },
    wgmma = { source = "primitives/wgmma.cu", m = 64, k = 16 },
}
