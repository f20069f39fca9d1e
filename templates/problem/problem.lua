--- What the caller asked for, with every name looked up in its table.
local dtypes = require("tables.dtypes")
local operands = require("problem.operands")
local packed = require("weights.packed")
local programs = require("epilogue.program")
local rules = require("problem.rules")
local util = require("lib.util")

---@class Matrix
---@field name string
---@field dtype DataType
---@field transposed boolean

---@class Input: Matrix
---@field axis "m"|"n" its dimension other than k
---@field k_major boolean k runs along its stored rows
---@field rows string the names of its stored dimensions
---@field columns string
---@field alignment integer bytes
---@field constant boolean
---@field scale Scale|false but for the groups of packed weights
---@field converted_to DataType|false the narrower type that a 16-bit input is rounded to
---@field converted_largest number|false the largest size that it can then hold; for NVFP4, under the largest microscale

---@class Scale
---@field per string
---@field dynamic boolean the library finds one for each row
---@field derived boolean the library works out one for each row: dynamic, for range, or NaN where it is not finite
---@field segments integer 0 unless it is per segment
---@field block_channels integer|false that share each block's scale
---@field transposed boolean

--- Of MXFP8, MXFP4 or NVFP4: both inputs have a scale of one byte for each block of a channel.
---@class Microscales
---@field block integer steps of k
---@field dtype DataType

---@class Lora
---@field rank integer
---@field slots integer 0: one adapter serves all rows
---@field segments integer at least 1
---@field down_alignment integer
---@field up_alignment integer

---@class Problem
---@field fields table<string, any> its text form
---@field operands table<integer|string, Operand> those that are present, in order and by name
---@field m integer the call's; a kernel must serve any other too
---@field m_high integer the top of its range
---@field n integer
---@field k integer
---@field batch integer
---@field groups integer|false the experts of a grouped (MoE) GEMM
---@field route "dispatch"|"combine"|false m then counts tokens
---@field top_k integer 1 unless it is routed
---@field has_wide_ids boolean
---@field combines_in_vectors boolean the tokens' rows of D are aligned, and whole vectors long
---@field k_grouped boolean each GEMM of the batch sums its own stretch of k
---@field interleaves_b boolean its pairs of columns come from the two halves of B
---@field gate Gate|false for a last kernel to apply
---@field pass_threads integer in a block of such a kernel
---@field pass_columns integer of a row, that the block takes
---@field sort_warps integer
---@field lora Lora|false
---@field gated boolean D has a column for each pair of the n
---@field batch_invariant boolean every variant must add each sum's terms in the same order
---@field a Input
---@field b Input
---@field d { dtype: DataType, alignment: integer }
---@field weights Weights|false B is packed
---@field sum DataType the accumulator's
---@field byte_types DataType[] those of 8 bits that are converted to or from floats
---@field block_scaled boolean by floats, for each 128 steps of k
---@field microscales Microscales|false
---@field fast boolean FP8 sums may stay in the tensor cores
---@field rounds_to_tf32 boolean
---@field split_into DataType|false each f32 is two of these, and three of their products stand for one
---@field epilogue Program
---@field workspace integer|false the most scratch that a kernel may use

local M = {}

local SPLITS = { ["3xtf32"] = dtypes.tf32, ["3xf16"] = dtypes.f16 }
local LONGEST_I8_SUM = ((1 << 31) - 1) // (128 * 128)

---@type table<string, Microscales>
local MICROSCALES = { mx = { block = 32, dtype = dtypes.e8m0 }, nvfp4 = { block = 16, dtype = dtypes.e4m3 } }

---@param fields table<string, any>
---@param name string
---@param converted_to DataType|false
---@return Scale|false
local function scale_of(fields, name, converted_to)
    local has_channel_scales = name == "b" and rules.is_packed(fields) and packed.of(fields).channel_scales
    local per = has_channel_scales and "row" or fields["scale-" .. name]
    return per ~= "none" and not per:find("^group") and {
        per = per == "dynamic" and "row" or per,
        dynamic = per == "dynamic",
        derived = per == "dynamic" or converted_to == dtypes.i8, -- which has no NaN of its own
        segments = per == "segment" and tonumber(fields.segments) or 0,
        block_channels = tonumber(per:match("^(%d+)x128") or "") or false,
        transposed = fields[("scale-%s-layout"):format(name)] == "t",
    }
end

---@param fields table<string, any>
---@param name "a"|"b"
---@return Input
local function input(fields, name)
    local axis = name == "a" and "m" or "n"
    local transposed = fields.layout:match(name == "a" and "^t" or "t$") ~= nil
    local k_major = transposed == (name == "b")
    local converted = select(name == "a" and 1 or 2, rules.converted_types(fields))
    local converted_to = converted ~= fields[name] and not rules.is_packed(fields) and dtypes[converted]
    local largest_microscale = fields.microscaling == "nvfp4" and dtypes.e4m3.largest or 1
    return {
        name = name,
        dtype = dtypes[fields[name]],
        scale = scale_of(fields, name, converted_to),
        converted_to = converted_to,
        converted_largest = converted_to and converted_to.largest * largest_microscale,
        transposed = transposed,
        axis = axis,
        k_major = k_major,
        rows = k_major and axis or "k",
        columns = k_major and "k" or axis,
        alignment = math.tointeger(tonumber(fields["align-" .. name])) or 1,
        constant = fields.constant:find(name, 1, true) ~= nil,
    }
end

---@param fields table<string, any>
---@return DataType[]
local function byte_types(fields)
    local types = { fields.microscaling == "nvfp4" and dtypes.e4m3 or nil }
    for _, name in ipairs({ "a", "b", "d" }) do
        local dtype = dtypes[fields[name]]
        types[#types + 1] = dtype.bits == 8 and not util.index_of(types, dtype) and dtype or nil
    end
    return types
end

---@param fields table<string, any>
---@return Lora|false
local function lora_of(fields)
    return fields.rank ~= "0" and {
        rank = tonumber(fields.rank),
        slots = tonumber(fields.adapters),
        segments = math.max(tonumber(fields["lora-segments"]) or 0, 1),
        down_alignment = tonumber(fields["align-down"]),
        up_alignment = tonumber(fields["align-up"]),
    }
end

--- An i32 D wraps around as its sums do. Any other must not, so sums that could overflow are made in f32.
---@param fields table<string, any>
---@param a Input
---@return DataType
local function sum_type(fields, a)
    if (a.converted_to or a.dtype).name == "i8" and (fields.d == "i32" or fields.k <= LONGEST_I8_SUM) then
        return dtypes.i32
    end
    return fields.a == "f64" and dtypes.f64 or dtypes.f32
end

---@param fields table<string, any> the problem's text form
---@param target Target
---@return Problem
function M.new(fields, target)
    local a, b = input(fields, "a"), input(fields, "b")
    local f32_math = target.tf32_rounding and fields.a == "f32" and fields.math
    local present = operands.of(fields)
    local epilogue = programs.new(fields, present)
    return {
        fields = fields,
        operands = present,
        m = fields.m,
        m_high = fields.m_high,
        n = fields.n,
        k = fields.k,
        batch = tonumber(fields.batch),
        groups = fields.groups ~= "0" and tonumber(fields.groups),
        route = fields.route ~= "none" and fields.route,
        top_k = math.max(tonumber(fields["top-k"]) or 0, 1),
        has_wide_ids = fields["id-bits"] == "64",
        combines_in_vectors = fields.combines_in_vectors or false,
        k_grouped = fields["k-groups"] == "yes",
        interleaves_b = fields.interleaves_b or false,
        gate = fields.gate or false,
        pass_threads = target.kind == "gpu" and 128 or 1,
        pass_columns = 1024,
        sort_warps = 16,
        lora = lora_of(fields),
        gated = epilogue.d and epilogue.d.is_half,
        batch_invariant = fields["batch-invariant"] == "yes",
        a = a,
        b = b,
        weights = rules.is_packed(fields) and packed.of(fields),
        sum = sum_type(fields, a),
        byte_types = byte_types(fields),
        block_scaled = (a.scale and a.scale.block_channels or b.scale and b.scale.block_channels) ~= false,
        microscales = MICROSCALES[fields.microscaling] or false,
        fast = fields.math == "fast-fp8",
        rounds_to_tf32 = f32_math == "tf32" or (fields.k == 0 and SPLITS[f32_math] ~= nil), -- with nothing to split
        split_into = fields.k > 0 and SPLITS[f32_math] or false,
        d = { dtype = dtypes[fields.d], alignment = tonumber(fields["align-d"]) },
        epilogue = epilogue,
        workspace = tonumber(fields.workspace) or false,
    }
end

return M
