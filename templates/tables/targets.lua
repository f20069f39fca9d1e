--- What code can be generated for.
local instructions = require("tables.instructions")
local util = require("lib.util")

---@class Target
---@field name string
---@field kind "gpu"|"cpu"
---@field compiler string
---@field flags string
---@field least_compiler? integer the first version that knows it, such as 1208 for 12.8; default: any that loads
---@field least_compiler_for_fp8_mma? integer likewise
---@field least_compiler_for_fp8_rounding? integer
---@field inputs string[] the types that it multiplies
---@field fp8? string[] those of them that its matrix instructions take as they are
---@field rounds_to_fp8? boolean it has an instruction for that
---@field typical { sms: integer, memory_rate: number } for ranking with no device; the rate is in bytes a microsecond
---@field multiply_rate number multiply-adds a microsecond of one SM or core, sustained
---@field wide_rates? { f32: number, f64: number } the same, for those types
---@field tf32_rounding? "rn"|"rna" if its matrix instructions take TF32: ties go to even, or away from zero
---@field instructions? table<string, Instruction> by type, where `warp_instruction` is not the one
---@field rounds_to_bf16? boolean on AMD: it has an instruction for that
---@field primitives? string the template with its inline assembly and builtins
---@field language? string a template that teaches its compiler what of CUDA's language the others use
---@field dies? integer that take CTAs in turn, each with an L2 of its own
---@field most_registers? integer of a thread
---@field register_margin? integer that its compiler needs beyond a main loop's estimate
---@field unaligned_margin? integer the further registers that it needs where an input is not aligned
---@field register_file? integer for each lane of one of an SM's four schedulers; default: 512
---@field async_copies? boolean from global to shared memory
---@field buffer_format? string it has buffer loads, whose descriptors end in this word
---@field shared_bytes? integer the most that one CTA can have
---@field warp_instruction? Instruction
---@field warpgroup_instruction? Instruction with TMA that feeds it
---@field tensor_memory_instruction? Instruction likewise
---@field tensor_memory_rate? number its `multiply_rate`
---@field tensor_memory_takes_i8? boolean
---@field block_scaled_mma? boolean its mma.sync can scale blocks of k, and has TMA beside it
---@field clusters? boolean
---@field dependent_launch? boolean
---@field vector_lanes? integer floats in a vector register
---@field vector_registers? integer

local OCP, FNUZ = { "e4m3", "e5m2" }, { "e4m3_fnuz", "e5m2_fnuz" }
local GPU_INPUTS = util.concat({ "f64", "f32", "f16", "bf16", "i8" }, OCP)

---@type table<string, Target>
local targets = {}

---@param name string
---@param facts table
local function nvidia(name, facts)
    targets[name] = util.merge({
        name = name,
        kind = "gpu",
        compiler = "nvrtc",
        flags = "--std=c++17 --gpu-architecture=" .. name,
        inputs = GPU_INPUTS,
        primitives = "primitives/cuda.cu",
        warp_instruction = instructions.mma_sync,
        tf32_rounding = "rna",
        wide_rates = { f32 = 0.22e6, f64 = 3.5e3 },
        most_registers = 255,
        async_copies = true,
        clusters = false,
        dependent_launch = false,
    }, facts)
end

--- hiprtc kills its process if it does not know a target, so none goes to it but those named here.
---@param name string
---@param instruction Instruction
---@param facts table
local function amd(name, instruction, facts)
    targets[name] = util.merge({
        name = name,
        kind = "gpu",
        compiler = "hiprtc",
        -- Vectorising strands some sums in memory, in the middle of the main loop.
        flags = "-std=c++17 -O3 -fno-slp-vectorize --offload-arch=" .. name,
        inputs = GPU_INPUTS,
        primitives = "primitives/hip.cu",
        language = "primitives/hip_language.cu",
        warp_instruction = instruction,
        shared_bytes = 64 * 1024,
    }, facts)
end

---@param name string
---@param flags string
---@param lanes integer
---@param registers integer
local function cpu(name, flags, lanes, registers)
    targets[name] = {
        name = name,
        kind = "cpu",
        compiler = "cc",
        flags = "-std=gnu11 -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math -lm " .. flags,
        inputs = util.concat(GPU_INPUTS, FNUZ),
        typical = { sms = 8, memory_rate = 3e4 },
        multiply_rate = 5e3 * lanes,
        vector_lanes = lanes,
        vector_registers = registers,
    }
end

local KIB = 1024
local fp8 = { fp8 = OCP, rounds_to_fp8 = true, least_compiler_for_fp8_mma = 1204 }
local since_hopper = { clusters = true, dependent_launch = true, tf32_rounding = "rn" }
local data_centre = util.merge(since_hopper, { shared_bytes = 227 * KIB, multiply_rate = 2.9e6 })
local desktop = { shared_bytes = 99 * KIB, multiply_rate = 0.5e6 }

local ampere = { shared_bytes = 163 * KIB, multiply_rate = 1.3e6 }
local a100 = { wide_rates = { f32 = 0.09e6, f64 = 0.18e6 }, instructions = { f64 = instructions.mma_f64_by_8 } }
nvidia("sm_80", util.merge(ampere, a100, { typical = { sms = 108, memory_rate = 2.0e6 } }))
nvidia("sm_86", util.merge(desktop, { typical = { sms = 82, memory_rate = 0.9e6 } }))
nvidia("sm_87", util.merge(ampere, { typical = { sms = 16, memory_rate = 0.2e6 } }))
local ada = { least_compiler_for_fp8_rounding = 1201, typical = { sms = 128, memory_rate = 1.0e6 } }
nvidia("sm_89", util.merge(desktop, fp8, ada))
local hopper = { warpgroup_instruction = instructions.wgmma, typical = { sms = 132, memory_rate = 3.35e6 } }
local h100 = { wide_rates = { f32 = 0.22e6, f64 = 0.22e6 }, instructions = { f64 = instructions.mma_f64_by_16 } }
nvidia("sm_90a", util.merge(data_centre, fp8, hopper, h100))

--- A name that ends in `a` has all that one chip can do, and one in `f` what its whole family shares.
---@param number integer
---@param suffixes table<string, integer> the least compiler for each
---@param facts table
---@param own table what the plain name lacks
local function blackwell(number, suffixes, facts, own)
    for suffix, least in pairs(suffixes) do
        local shared = { least_compiler = least, register_margin = 8, unaligned_margin = 4 }
        nvidia("sm_" .. number .. suffix, util.merge(facts, shared, suffix ~= "" and own or {}))
    end
end

-- Their mma.sync would only widen FP8, in registers not planned for.
local b200 = util.merge(data_centre, { typical = { sms = 148, memory_rate = 8e6 } })
local tensor_memory = { tensor_memory_instruction = instructions.tcgen05, tensor_memory_rate = 6.5e6 }
blackwell(100, { [""] = 1208, a = 1208, f = 1209 }, b200, tensor_memory)
targets.sm_100a.tensor_memory_takes_i8 = true
blackwell(103, { [""] = 1209, a = 1209 }, b200, tensor_memory)
local rtx_50 = util.merge(desktop, since_hopper, fp8, { typical = { sms = 170, memory_rate = 1.8e6 } })
local scaled_mma = { block_scaled_mma = true }
blackwell(120, { [""] = 1208, a = 1208, f = 1209 }, rtx_50, scaled_mma)
blackwell(121, { [""] = 1209, a = 1209 }, rtx_50, scaled_mma)

--- Half of a lane's registers are for sums alone.
---@param name string
---@param instruction Instruction
---@param facts table
local function cdna(name, instruction, facts)
    local by_type = util.merge({ f32 = instruction, f64 = instructions.mfma_f64 }, facts.instructions or {})
    local shared = { most_registers = 512, buffer_format = "0x20000", wide_rates = { f32 = 0.2e6, f64 = 0.2e6 } }
    amd(name, instruction, util.merge(shared, facts, { instructions = by_type }))
end

cdna("gfx90a", instructions.mfma_cdna2, { multiply_rate = 0.87e6, typical = { sms = 110, memory_rate = 1.6e6 } })
local cdna3 = { multiply_rate = 2.1e6, dies = 8, typical = { sms = 304, memory_rate = 5.3e6 } }
cdna("gfx942", instructions.mfma_cdna3, util.merge(cdna3, { inputs = util.concat(GPU_INPUTS, FNUZ), fp8 = FNUZ }))
cdna("gfx950", instructions.mfma_cdna4, {
    least_compiler = 700,
    instructions = { e4m3 = instructions.mfma_cdna4_fp8, e5m2 = instructions.mfma_cdna4_fp8 },
    fp8 = OCP,
    rounds_to_bf16 = true,
    async_copies = true,
    shared_bytes = 160 * KIB,
    dies = 8,
    multiply_rate = 3.5e6,
    typical = { sms = 256, memory_rate = 8e6 },
})
local rdna = {
    most_registers = 255,
    register_file = 1536,
    buffer_format = "0x31004000",
    wide_rates = { f32 = 0.12e6, f64 = 0.01e6 },
}
local rdna3 = { register_margin = 56, multiply_rate = 1.3e6, typical = { sms = 48, memory_rate = 0.96e6 } }
local rdna4 = { register_margin = 40, multiply_rate = 3e6, typical = { sms = 32, memory_rate = 0.64e6 } }
amd("gfx1100", instructions.wmma_rdna3, util.merge(rdna, rdna3))
amd("gfx1201", instructions.wmma_rdna4, util.merge(rdna, rdna4))

cpu("x86-64", "-msse2", 4, 16)
cpu("x86-64-v3", "-mavx2 -mfma", 8, 16)
cpu("x86-64-v4", "-mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512", 16, 32)
cpu("aarch64", "-march=armv8-a", 4, 32)

return targets
