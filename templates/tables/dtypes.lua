--- Element types. For each one that is a float, `<name>_to_float` and `float_to_<name>` come from the target's
--- primitives, for 8 bits from formats/fp8.c, or for E2M1 from formats/microscales/elements.c.

---@class DataType
---@field name string
---@field ptx string its name in NVIDIA's matrix instructions
---@field bits integer
---@field bytes integer rounded up
---@field storage string the C type that holds its bits
---@field largest? number finite value, of a type that results saturate in
---@field exponent_bits? integer this and the rest are for floats
---@field fraction_bits? integer
---@field bias? integer
---@field specials? "ieee"|"top"|"sign"|"none" infinities and NaNs; one NaN, all ones; one NaN, for -0; neither

local STORAGE = { [4] = "uint8", [8] = "uint8", [16] = "uint16", [32] = "float", [64] = "double" }

---@type table<string, DataType>
local dtypes = {}

---@param name string
---@param bits integer
---@param facts table
local function add(name, bits, facts)
    facts.name, facts.bits, facts.bytes = name, bits, (bits + 7) // 8
    facts.ptx, facts.storage = facts.ptx or name, facts.storage or STORAGE[bits]
    dtypes[name] = facts
end

add("f64", 64, { exponent_bits = 11, fraction_bits = 52, bias = 1023, specials = "ieee" })
add("tf32", 32, { exponent_bits = 8, fraction_bits = 10, bias = 127, specials = "ieee" }) -- no matrix has it
add("f32", 32, { exponent_bits = 8, fraction_bits = 23, bias = 127, specials = "ieee" })
add("f16", 16, { exponent_bits = 5, fraction_bits = 10, bias = 15, specials = "ieee" })
add("bf16", 16, { exponent_bits = 8, fraction_bits = 7, bias = 127, specials = "ieee" })
add("e4m3", 8, { exponent_bits = 4, fraction_bits = 3, bias = 7, specials = "top", largest = 448 })
add("e5m2", 8, { exponent_bits = 5, fraction_bits = 2, bias = 15, specials = "ieee", largest = 57344 })
add("e4m3_fnuz", 8, { exponent_bits = 4, fraction_bits = 3, bias = 8, specials = "sign", largest = 240 })
add("e5m2_fnuz", 8, { exponent_bits = 5, fraction_bits = 2, bias = 16, specials = "sign", largest = 57344 })
add("e2m1", 4, { exponent_bits = 2, fraction_bits = 1, bias = 1, specials = "none", largest = 6 })
add("e8m0", 8, { ptx = "ue8m0" }) -- only a scale: 2^(byte - 127), or NaN for 255
add("i8", 8, { ptx = "s8", largest = 127 })
add("i32", 32, { ptx = "s32", storage = "int" })
add("u4", 4, {})

return dtypes
