--- Matrix instructions. Each leaves its sums in fragments (gpu/basics.cu). Their k counts 16-bit words.
local util = require("lib.util")

---@class Instruction
---@field source string the template that makes it multiply vectors or tiles
---@field m integer rows of one instruction
---@field k integer that one call of the template's function covers
---@field n? integer the rest is for those that one warp issues: its columns
---@field lanes? integer of the warp
---@field row? string where a fragment's `element` lies in this `lane`, in C
---@field column? string
---@field adjacent? integer so many of a lane's elements at a time are neighbours in a row
---@field lane_rows? integer that a lane's elements lie in, one row after another
---@field block_registers? { lhs: integer, rhs: integer } that a lane needs for 16 rows or columns, k deep
---@field packed_source? string the template that loads its blocks from packed weights
---@field builtins? table<string, Builtin> AMD's, by the types of its two inputs
---@field whole_rows? boolean both halves of the wave must hold all of k
---@field by_lanes? boolean it is no one instruction: each lane multiplies and adds for its own sums
---@field rows_at_once? integer of the 16, that the hardware takes

---@class Builtin
---@field name string
---@field words integer of each input, that a lane gives it
---@field element string the C type that it takes them as
---@field arguments string with L, R and S for the inputs and the sums
---@field sum_error? string in C: how far off a sum may be that f32 holds exactly, as a share of its terms' sizes
---@field flushes_below? string in C: the size under which it takes an input for zero

-- The inputs are exchanged, so a fragment is the transpose of the hardware's, and a lane's sums lie along a row.
local amd = {
    source = "instructions/amd.cu",
    packed_source = "weights/amd_blocks.cu",
    m = 16,
    n = 16,
    row = "lane % 16",
    lane_rows = 1,
    block_registers = { lhs = 4, rhs = 4 },
}

---@param name string
---@param words integer
---@param element string
---@param arguments? string
---@return Builtin
local function builtin(name, words, element, arguments)
    return { name = name, words = words, element = element, arguments = arguments or "L, R, S, 0, 0, 0" }
end

---@param suffix string
---@param words integer
---@param sum_error? string
---@return table<string, Builtin>
local function wmma_builtins(suffix, words, sum_error)
    local inexact = { sum_error = sum_error }
    return {
        ["f16 f16"] = util.merge(builtin("wmma_f32_16x16x16_f16_w32" .. suffix, words, "_Float16", "L, R, S"), inexact),
        ["bf16 bf16"] = util.merge(builtin("wmma_f32_16x16x16_bf16_w32" .. suffix, words, "short", "L, R, S"), inexact),
        ["i8 i8"] = builtin("wmma_i32_16x16x16_iu8_w32" .. suffix, words // 2, "int", "true, L, true, R, S, false"),
    }
end

local mfma_f16 = builtin("mfma_f32_16x16x16f16", 2, "_Float16")

-- CDNA 2 flushes subnormals (MIOpen, "MI200 MFMA behavior specifics"). Those of bf16 are too small to occur in a check.
local cdna2_builtins = {
    ["f16 f16"] = util.merge(mfma_f16, { flushes_below = "0x1p-14" }),
    ["bf16 bf16"] = builtin("mfma_f32_16x16x16bf16_1k", 2, "short"),
    ["i8 i8"] = builtin("mfma_i32_16x16x16i8", 1, "int"),
    ["f32 f32"] = builtin("mfma_f32_16x16x4f32", 1, "float"),
}

local cdna3_builtins = util.merge(cdna2_builtins, {
    ["f16 f16"] = mfma_f16,
    ["i8 i8"] = builtin("mfma_i32_16x16x32_i8", 2, "long"),
    ["e4m3_fnuz e4m3_fnuz"] = builtin("mfma_f32_16x16x32_fp8_fp8", 2, "long"),
    ["e4m3_fnuz e5m2_fnuz"] = builtin("mfma_f32_16x16x32_fp8_bf8", 2, "long"),
    ["e5m2_fnuz e4m3_fnuz"] = builtin("mfma_f32_16x16x32_bf8_fp8", 2, "long"),
    ["e5m2_fnuz e5m2_fnuz"] = builtin("mfma_f32_16x16x32_bf8_bf8", 2, "long"),
})

local cdna4_builtins = {
    ["f16 f16"] = builtin("mfma_f32_16x16x32_f16", 4, "_Float16"),
    ["bf16 bf16"] = builtin("mfma_f32_16x16x32_bf16", 4, "__bf16"),
    ["i8 i8"] = builtin("mfma_i32_16x16x64_i8", 4, "int"),
    ["f32 f32"] = cdna2_builtins["f32 f32"],
}

-- Only the scaled instruction has FP8's full rate. Its scales are exponents, of which 127 stands for 1.
local cdna4_fp8_builtins = {}
for first, first_code in pairs({ e4m3 = 0, e5m2 = 1 }) do
    for second, second_code in pairs({ e4m3 = 0, e5m2 = 1 }) do
        local arguments = ("L, R, S, %d, %d, 0, 127, 0, 127"):format(first_code, second_code)
        cdna4_fp8_builtins[first .. " " .. second] = builtin("mfma_scale_f32_16x16x128_f8f6f4", 8, "int", arguments)
    end
end

local mfma = util.merge(amd, { k = 32, lanes = 64, column = "lane / 16 * 4 + element", adjacent = 4 })
local two_vectors = { block_registers = { lhs = 8, rhs = 8 } }

local mma_sync = {
    source = "instructions/mma_sync.cu",
    packed_source = "weights/mma_sync_blocks.cu",
    m = 16,
    n = 8,
    k = 16,
    lanes = 32,
    row = "lane / 4 + element / 2 * 8",
    lane_rows = 2,
    column = "lane % 4 * 2 + element % 2",
    adjacent = 2,
    block_registers = { lhs = 4, rhs = 4 },
}

local mma_f64 = util.merge(mma_sync, two_vectors, { source = "instructions/mma_f64.cu", k = 32 })

---@type table<string, Instruction>
return {
    wgmma = { source = "primitives/wgmma.cu", m = 64, k = 16 },
    tcgen05 = { source = "primitives/tcgen05.cu", m = 128, k = 16 },
    mma_sync = mma_sync,
    mma_f64_by_8 = util.merge(mma_f64, { rows_at_once = 8 }),
    mma_f64_by_16 = util.merge(mma_f64, { rows_at_once = 16 }),
    -- Neighbouring lanes share a row, and lanes two apart a column, which lets shared memory serve them together.
    fma = {
        source = "instructions/fma.cu",
        m = 16,
        n = 8,
        k = 8,
        lanes = 32,
        row = "lane / 2 % 8 + element / 2 * 8",
        lane_rows = 2,
        column = "lane / 16 * 4 + lane % 2 * 2 + element % 2",
        adjacent = 2,
        block_registers = { lhs = 8, rhs = 16 },
        by_lanes = true,
    },
    mfma_cdna2 = util.merge(mfma, { builtins = cdna2_builtins }),
    mfma_cdna3 = util.merge(mfma, { builtins = cdna3_builtins }),
    mfma_cdna4 = util.merge(mfma, { builtins = cdna4_builtins }),
    mfma_cdna4_fp8 = util.merge(mfma, two_vectors, { k = 64, builtins = cdna4_fp8_builtins }),
    mfma_f64 = util.merge(mfma, {
        column = "lane / 16 + element * 4",
        adjacent = 1,
        builtins = { ["f64 f64"] = builtin("mfma_f64_16x16x4f64", 2, "double") },
    }),
    wmma_rdna3 = util.merge(amd, two_vectors, {
        k = 16,
        lanes = 32,
        column = "element * 2 + lane / 16",
        adjacent = 1,
        -- A term whose sign is not the sum's is one unit off, 24 bits below the products (ROCm/rocm-systems#12056).
        builtins = wmma_builtins("", 8, "0x1p-21"),
        whole_rows = true,
    }),
    wmma_rdna4 = util.merge(amd, {
        k = 16,
        lanes = 32,
        column = "lane / 16 * 8 + element",
        adjacent = 8,
        builtins = wmma_builtins("_gfx12", 4),
    }),
}
