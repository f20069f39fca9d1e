--- The element types that kernels read and write. Each target's primitives have `<name>_to_float` and
--- `float_to_<name>` for each.

---@class DataType
---@field name string also its name in PTX
---@field bytes integer
---@field storage string the C type that holds its bits
---@field exponent_bits integer
---@field fraction_bits integer

---@type table<string, DataType>
return {
    f32 = { name = "f32", bytes = 4, storage = "float", exponent_bits = 8, fraction_bits = 23 },
    f16 = { name = "f16", bytes = 2, storage = "uint16", exponent_bits = 5, fraction_bits = 10 },
    bf16 = { name = "bf16", bytes = 2, storage = "uint16", exponent_bits = 8, fraction_bits = 7 },
}
