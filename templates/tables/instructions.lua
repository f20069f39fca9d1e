--- Matrix instructions. Each multiplies 16-bit inputs and leaves its sums in fragments (gpu/basics.cu).
local util = require("lib.util")

---@class Instruction
---@field source string the template that makes it multiply runs or tiles
---@field m integer rows of one instruction
---@field k integer that one call of the template's function covers
---@field n? integer the rest is for those that one warp issues: its columns
---@field lanes? integer of the warp
---@field row? string where a fragment's `element` lies in this `lane`, in C
---@field column? string
---@field adjacent_pairs? boolean elements 2i and 2i + 1 are neighbours in a row
---@field builtins? table<string, string> AMD's name for it, by input type
---@field operand_elements? integer that a lane gives to one builtin

local amd = { source = "instructions/amd.cu", m = 16, n = 16, column = "lane % 16" }

---@param suffix string
---@return table<string, string>
local function wmma_builtins(suffix)
    return { f16 = "wmma_f32_16x16x16_f16_w32" .. suffix, bf16 = "wmma_f32_16x16x16_bf16_w32" .. suffix }
end

---@type table<string, Instruction>
return {
    wgmma = { source = "primitives/wgmma.cu", m = 64, k = 16 },
    mma_sync = {
        source = "instructions/mma_sync.cu",
        m = 16,
        n = 8,
        k = 16,
        lanes = 32,
        row = "lane / 4 + element / 2 * 8",
        column = "lane % 4 * 2 + element % 2",
        adjacent_pairs = true,
    },
    mfma = util.merge(amd, {
        k = 32,
        lanes = 64,
        row = "lane / 16 * 4 + element",
        builtins = { f16 = "mfma_f32_16x16x16f16", bf16 = "mfma_f32_16x16x16bf16_1k" },
        operand_elements = 4,
    }),
    wmma_rdna3 = util.merge(amd, {
        k = 16,
        lanes = 32,
        row = "element * 2 + lane / 16",
        builtins = wmma_builtins(""),
        operand_elements = 16,
    }),
    wmma_rdna4 = util.merge(amd, {
        k = 16,
        lanes = 32,
        row = "lane / 16 * 8 + element",
        builtins = wmma_builtins("_gfx12"),
        operand_elements = 8,
    }),
}
