--- The problem as a main loop reads it.
---
--- A GPU's main loops read 16-bit words. Two adjacent steps of an 8-bit input count as one word, and so as one step of
--- their k: loads, swizzles and the matrix instructions' registers are then the same for both widths. An element of f32
--- is likewise two steps, and one of f64 four. Packed weights look like the 16-bit matrix that they stand for.
---
--- Microscaled inputs have two views. In the ordinary one they are widened, with their microscales multiplied in. In
--- the native one they keep their types, four steps of E2M1 are a word, and the microscales lie in tiles.
local dtypes = require("tables.dtypes")
local instructions = require("tables.instructions")
local storage = require("problem.storage")
local util = require("lib.util")

---@class InputView: Input
---@field density number its bytes in memory, over those that the main loop sees
---@field prepared boolean the main loop reads a copy
---@field multiplied_as? DataType on a GPU: what the matrix instruction takes
---@field storage? Storage on a GPU

---@class View
---@field a InputView
---@field b InputView
---@field k integer
---@field vector_lanes integer|false on the CPU: the sums in a vector register
---@field instruction Instruction|false this and the rest are for GPUs: the one that a warp multiplies with
---@field in_words boolean a step of k is 16 bits of elements that have another width
---@field by_warps boolean no warpgroup instruction takes the inputs
---@field widens boolean 8-bit inputs are multiplied as 16-bit floats
---@field converts_to_fnuz boolean E4M3 is multiplied in its FNUZ form, in which the same bits are half the value
---@field rounds_to_tf32 boolean f32 is rounded on its way to the matrix instruction
---@field promotes boolean partial sums join the total every 128 bytes of k
---@field microscales Microscales|false in the native view: the matrix instruction applies them

local M = {}

local VECTOR_BYTES = 16

--- A power of two for each channel, which brings its values into range: E8M0 times an element into that of a float,
--- and an f32 into that of f16.
---@type Scale
local RANGE_SCALE = {
    per = "row",
    dynamic = false,
    derived = true,
    segments = 0,
    block_channels = false,
    transposed = false,
}

--- Which group a tile has is known only once the previous kernel has ended, so nothing can be loaded before that.
---@param input Input
---@param problem Problem
---@return InputView
local function in_place(input, problem)
    local view = util.merge(input)
    view.density, view.prepared = 1, false
    local has_e8m0 = problem.microscales and problem.microscales.dtype == dtypes.e8m0
    view.scale = (has_e8m0 or problem.split_into == dtypes.f16) and RANGE_SCALE or input.scale
    view.constant = input.constant and not (problem.groups or problem.k_grouped)
    if input.name == "a" and problem.route == "dispatch" then
        view.rows = "a_rows" -- its tokens, or the rows that were gathered from them
    end
    if problem.groups and input.name == "a" and not input.k_major then
        view.alignment = input.dtype.bytes -- a group may start at any element of a stored row
    end
    return view
end

--- An input that a main loop cannot read where it lies is first copied, converted or sorted (formats/prepare.cu).
---@param input Input
---@param problem Problem
---@return boolean
local function needs_preparing(input, problem)
    if problem.weights then
        return input.name == "a" and problem.weights.sorted
    end
    local is_aligned = input.k_major and input.alignment == VECTOR_BYTES
    local in_whole_vectors = is_aligned and problem.k * input.dtype.bits // 8 % VECTOR_BYTES == 0
    local is_awkward = input.dtype.bits ~= 16 and not in_whole_vectors
    return input.converted_to ~= false or problem.split_into ~= false or (problem.k > 0 and is_awkward)
end

--- For 8-bit inputs that no instruction takes. E5M2's infinities have no FNUZ form. Its subnormals are subnormal in f16
--- too, and so would be lost to an instruction that flushes those.
---@param problem Problem
---@param target Target
---@return DataType
local function nearest_type(problem, target)
    local a, b = problem.a.converted_to or problem.a.dtype, problem.b.converted_to or problem.b.dtype
    if a == dtypes.e4m3 and b == dtypes.e4m3 and util.index_of(target.fp8 or {}, "e4m3_fnuz") then
        return dtypes.e4m3_fnuz
    end
    local builtins, has_e5m2 = target.warp_instruction.builtins, a == dtypes.e5m2 or b == dtypes.e5m2
    return has_e5m2 and builtins and builtins["f16 f16"].flushes_below and dtypes.bf16 or dtypes.f16
end

---@param input Input
---@param problem Problem
---@param is_native? boolean
---@return InputView
local function microscaled_input(input, problem, is_native)
    local dtype = is_native and (input.converted_to or input.dtype) or dtypes.bf16
    return util.merge(in_place(input, problem), {
        dtype = dtype,
        multiplied_as = dtype,
        storage = storage.of(input, problem),
        prepared = not is_native or needs_preparing(input, problem),
        k_major = true,
        rows = input.axis,
        columns = "k",
        alignment = VECTOR_BYTES,
        constant = false,
    }, is_native and { scale = input.scale } or {})
end

---@param input Input
---@param problem Problem
---@param target Target
---@param is_native? boolean
---@return InputView
local function gpu_input(input, problem, target, is_native)
    if problem.microscales then
        return microscaled_input(input, problem, is_native)
    end
    local view = in_place(input, problem)
    view.dtype, view.storage = input.converted_to or input.dtype, storage.of(input, problem)
    if problem.weights and input.name == "b" then
        view.dtype, view.density = problem.a.dtype, input.dtype.bits / 16
    elseif problem.split_into == dtypes.f16 then
        view.dtype = dtypes.f16
    end
    view.prepared = needs_preparing(input, problem)
    if view.prepared or (view.dtype.bits ~= 16 and problem.k == 0) then
        view.k_major, view.rows, view.columns = true, input.axis, "k"
        view.alignment, view.constant = VECTOR_BYTES, false
    end
    local name = view.dtype.name
    local is_fp8_taken = is_native and view.dtype.specials or util.index_of(target.fp8 or {}, name)
    local native = view.dtype.bits >= 16 or problem.sum.name == "i32" or is_fp8_taken
    local for_f32 = problem.rounds_to_tf32 and dtypes.tf32 or problem.split_into
    view.multiplied_as = for_f32 or native and view.dtype or nearest_type(problem, target)
    return view
end

---@param a InputView
---@param problem Problem
---@return integer
local function steps_of_k(a, problem)
    if a.dtype.bits ~= 16 or problem.split_into then
        return util.round_up(problem.k * a.dtype.bits // 8, VECTOR_BYTES) // 2 * (problem.split_into and 3 or 1)
    end
    local is_sorted = a.prepared and problem.weights
    return is_sorted and util.round_up(problem.k + problem.weights.padding, VECTOR_BYTES // 2) or problem.k
end

---@param problem Problem
---@param target Target
---@param is_native? boolean
---@return View
local function on_gpu(problem, target, is_native)
    local a = gpu_input(problem.a, problem, target, is_native)
    local by_warps = a.dtype.bits > 16 and a.multiplied_as ~= dtypes.tf32
    local own_instruction = (target.instructions or {})[a.multiplied_as.name]
    -- Blackwell's own instructions keep the sums of FP8 as well as any others.
    local truncates = a.multiplied_as.specials ~= nil and a.multiplied_as.bits == 8 and not is_native
    return {
        a = a,
        b = gpu_input(problem.b, problem, target, is_native),
        k = steps_of_k(a, problem),
        vector_lanes = false,
        instruction = own_instruction or by_warps and instructions.fma or target.warp_instruction,
        in_words = a.dtype.bits ~= 16,
        by_warps = by_warps,
        widens = a.dtype.bits == 8 and a.multiplied_as.bits == 16,
        converts_to_fnuz = a.dtype.bits == 8 and a.multiplied_as.bits == 8 and a.multiplied_as ~= a.dtype,
        rounds_to_tf32 = problem.rounds_to_tf32,
        promotes = problem.block_scaled or problem.split_into ~= false or (truncates and not problem.fast),
        microscales = is_native and problem.microscales or false,
    }
end

---@param problem Problem
---@param target Target
---@return View
local function on_cpu(problem, target)
    return {
        a = in_place(problem.a, problem),
        b = in_place(problem.b, problem),
        k = problem.k,
        vector_lanes = problem.sum.name == "f64" and target.vector_lanes // 2 or target.vector_lanes,
        instruction = false,
        in_words = false,
        by_warps = false,
        widens = false,
        converts_to_fnuz = false,
        rounds_to_tf32 = false,
        promotes = false,
        microscales = false,
    }
end

---@param problem Problem
---@param target Target
---@param is_native? boolean
---@return View
function M.new(problem, target, is_native)
    return target.kind == "gpu" and on_gpu(problem, target, is_native) or on_cpu(problem, target)
end

return M
