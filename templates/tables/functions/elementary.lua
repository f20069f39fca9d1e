--- Exponentials, roots, erf and circular functions. The errors are a few times those that the vendors state.

local REGISTERS = 8

---@param name string
---@return Function
local function circular(name)
    local err = "2e-6 + 0x1p-45 * size_of(x)"
    return { kernel = name .. "_fast(x)", reference = name .. "(x)", bound = "dx", error = err, registers = REGISTERS }
end

---@type table<string, Function>
return {
    exp = { kernel = "exp_fast(x)", reference = "exp(x)", error = "times(size, 0x1p-21 + 0x1p-22 * size_of(x))" },
    log = { kernel = "logf(x)", reference = "log(x)", error = "0x1p-21 * size", positive = 1, registers = REGISTERS },
    sqrt = { kernel = "sqrt_fast(x)", reference = "sqrt(x)", error = "0x1p-21 * size", positive = 1 },
    rsqrt = { kernel = "rsqrt_fast(x)", reference = "1 / sqrt(x)", error = "0x1p-21 * size", positive = 1 },
    tanh = { kernel = "tanhf(x)", reference = "tanh(x)", error = "0x1p-20 * size", registers = REGISTERS },
    erf = { kernel = "erff(x)", reference = "erf(x)", error = "0x1p-20 * size", registers = REGISTERS },
    sigmoid = {
        kernel = "divide_fast(1.0f, 1.0f + exp_fast(-x))",
        reference = "1 / (1 + exp(-x))",
        error = "times(size, 0x1p-20 + 0x1p-22 * larger(-x, 0))",
        registers = REGISTERS,
    },
    sin = circular("sin"),
    cos = circular("cos"),
}
