@ -- Every GPU kernel is these parts in this order. Each may use what those before it define.
@ inputs("adapter_instruction", "cluster_size", "expansion", "instruction", "prepared", "problem", "reduction",
@     "scheduler", "shrinking", "target", "uses_tma", "variant", "view")
@ if target.language then
@     include(target.language)
@ end
@ include("gpu/basics.cu")
@ include(target.primitives)
@ if cluster_size > 1 or uses_tma then
@     include("primitives/cluster.cu")
@ end
@ if uses_tma then
@     include("gpu/descriptors.cu")
@     include("primitives/tma.cu")
@ end
@ if problem.lora then
// Adapters are of A's own type, whatever the main loop multiplies.
namespace adapters {
@     local type = problem.a.dtype
@     local own = adapter_instruction
@     include(own.source, { instruction = own, lhs_type = type, rhs_type = type })
}
@ end
@ include(instruction.source)
@ include("lib/parameters.c")
@ include("formats/fp8.c")
@ include("formats/scales.c")
@ if problem.weights or view.a.multiplied_as ~= view.a.dtype then
@     include("formats/pairs.cu")
@ end
@ if problem.weights then
@     include("weights/dequantise.cu")
@ end
@ if #prepared > 0 then
@     include("formats/prepare.cu")
@ end
@ include("fusion/passes.c")
@ include("gpu/matrix.cu")
@ include("gpu/tile.cu")
@ include("epilogue/finish.cu")
@ include("epilogue/direct.cu")
@ if shrinking then
@     include("fusion/lora/shrink.cu")
@ end
@ if expansion then
@     include("fusion/lora/expand_by_adapters.cu")
@ end
@ local grouping = problem.groups and "fusion/groups/scheduler.cu" or problem.k_grouped and "fusion/groups/along_k.cu"
@ include(grouping or scheduler.source)
@ include(reduction.source)
@ include(variant.loop.source)
