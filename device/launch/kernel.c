#include "device/launch/kernel.h"

#include <stdalign.h>
#include <string.h>

#include "core/problem/extent.h"
#include "core/problem/packing.h"

static gj_launch_shape shape_of(const gj_recipe_kernel *kernel) {
    return (gj_launch_shape){kernel->threads, kernel->shared_bytes, kernel->cluster, kernel->dependent};
}

gemm_jit_status gj_kernel_bind(gj_device *device, void *module, const char *recipe, gj_kernel *kernel) {
    GJ_TRY(gj_recipe_parse(recipe, &kernel->recipe));
    if (kernel->recipe.map_count && !device->backend->encode_map)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "the %s back end has no tensor maps", device->backend->name);
    kernel->device = device;
    kernel->module = module;
    int64_t *inputs = kernel->recipe.program.initial;
    inputs[GJ_INPUT_SMS] = device->machine.sms;
    for (int i = 0; i < kernel->recipe.kernel_count; i++) {
        const gj_recipe_kernel *step = &kernel->recipe.kernels[i];
        gj_launch_shape shape = shape_of(step);
        int resident;
        GJ_TRY(device->backend->find_function(device, module, step->name, &shape, &kernel->functions[i], &resident));
        if (i == kernel->recipe.main_kernel)
            inputs[GJ_INPUT_RESIDENT] = resident;
    }
    return GEMM_JIT_OK;
}

static bool is_always_zero(const gj_program *program, gj_slot slot) {
    for (int i = 0; i < program->step_count; i++)
        if (program->steps[i].result == slot)
            return false;
    return slot >= GJ_INPUT_COUNT && program->initial[slot] == 0;
}

bool gj_kernel_needs_memory(const gj_kernel *kernel) {
    const gj_recipe *recipe = &kernel->recipe;
    return !is_always_zero(&recipe->program, recipe->scratch_bytes) ||
           !is_always_zero(&recipe->program, recipe->counter_count);
}

static gemm_jit_status too_large(void) {
    return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "the problem is too large for its kernel's counts; split it along m or batch");
}

static void set_inputs(const gj_program *program, const gj_problem *problem, const gj_operands *operands,
                       gj_memory memory, int64_t *slots) {
    memcpy(slots, program->initial, (size_t)program->slot_count * sizeof *slots);
    slots[GJ_INPUT_M] = problem->m;
    slots[GJ_INPUT_N] = problem->n;
    slots[GJ_INPUT_K] = problem->k;
    slots[GJ_INPUT_BATCH] = problem->batch;
    slots[GJ_INPUT_SCRATCH] = (int64_t)(uintptr_t)memory.scratch;
    slots[GJ_INPUT_COUNTERS] = (int64_t)(uintptr_t)memory.counters;
    slots[GJ_INPUT_NEXT_WEIGHTS] = (int64_t)(uintptr_t)operands->next_weights;
    slots[GJ_INPUT_NEXT_WEIGHTS_BYTES] = operands->next_weights_bytes;
    if (gj_is_packed(problem)) {
        gj_packed_layout layout = gj_packed_layout_of(problem);
        slots[GJ_INPUT_PACKED_DEPTH] = layout.depth;
        slots[GJ_INPUT_PACKED_SCALES] = layout.scales;
        slots[GJ_INPUT_PACKED_ORDER] = layout.order;
    }
    memcpy(&slots[GJ_INPUT_SEGMENT_ENDS], operands->segment_ends, (GEMM_JIT_MAX_SEGMENTS - 1) * sizeof *slots);
    int64_t *input = &slots[GJ_INPUT_OPERANDS];
    for (int operand = 0; operand < GJ_OPERAND_COUNT; operand++) {
        *input++ = (int64_t)(uintptr_t)operands->matrix[operand].data;
        *input++ = operands->matrix[operand].ld;
        *input++ = operands->matrix[operand].batch_stride;
    }
}

static bool evaluate_needs(const gj_recipe *recipe, int64_t *slots) {
    return gj_program_run(&recipe->program, slots) && slots[recipe->scratch_bytes] >= 0 &&
           slots[recipe->counter_count] >= 0;
}

gemm_jit_status gj_kernel_needs(const gj_kernel *kernel, const gj_problem *problem, const gj_operands *operands,
                                gj_needs *needs) {
    const gj_recipe *recipe = &kernel->recipe;
    int64_t slots[GJ_MAX_SLOTS];
    set_inputs(&recipe->program, problem, operands, (gj_memory){0}, slots);
    if (!evaluate_needs(recipe, slots) || slots[recipe->counter_count] > INT32_MAX)
        return too_large();
    *needs = (gj_needs){slots[recipe->scratch_bytes], slots[recipe->counter_count] * (int64_t)sizeof(uint32_t)};
    return GEMM_JIT_OK;
}

gemm_jit_status gj_recipe_scratch_bound(const gj_recipe *recipe, const gj_problem *problem, int sms, int64_t *bytes) {
    gj_problem largest = gj_problem_key(problem);
    gj_operands nothing_broadcast = {0};
    for (int operand = 0; operand < GJ_OPERAND_COUNT; operand++)
        nothing_broadcast.matrix[operand].batch_stride = gj_planes_of(problem, operand) > 1;
    int64_t slots[GJ_MAX_SLOTS];
    set_inputs(&recipe->program, &largest, &nothing_broadcast, (gj_memory){0}, slots);
    slots[GJ_INPUT_SMS] = sms;
    slots[GJ_INPUT_RESIDENT] = INT32_MAX;
    if (!evaluate_needs(recipe, slots))
        return too_large();
    *bytes = slots[recipe->scratch_bytes];
    return GEMM_JIT_OK;
}

static gemm_jit_status write_maps(const gj_kernel *kernel, const int64_t *slots, char *parameters) {
    for (int i = 0; i < kernel->recipe.map_count; i++) {
        const gj_recipe_map *map = &kernel->recipe.maps[i];
        char *encoded = parameters + (ptrdiff_t)i * GJ_MAP_BYTES;
        if (slots[map->box_rows] == 0) {
            memset(encoded, 0, GJ_MAP_BYTES);
            continue;
        }
        gj_tensor_map bound = {
            .address = (uint64_t)slots[map->address],
            .size = {(uint64_t)slots[map->size[0]], (uint64_t)slots[map->size[1]], (uint64_t)slots[map->size[2]]},
            .stride_bytes = {(uint64_t)slots[map->stride[0]], (uint64_t)slots[map->stride[1]]},
            .element_bytes = map->element_bytes,
            .box = {map->box_columns, (int)slots[map->box_rows]},
            .swizzle_bytes = map->swizzle,
            .promotion_bytes = map->promotion,
            .rounds_to_tf32 = map->rounds_to_tf32,
            .interleaves_halves = map->interleaves_halves,
        };
        GJ_TRY(kernel->device->backend->encode_map(&bound, encoded));
    }
    return GEMM_JIT_OK;
}

static bool write_arguments(const gj_recipe *recipe, const gj_operands *operands, const int64_t *slots,
                            char *parameters) {
    for (int i = 0; i < recipe->argument_count; i++) {
        const gj_recipe_argument *argument = &recipe->arguments[i];
        char *to = parameters + argument->offset;
        int64_t value = slots[argument->value];
        if (argument->kind == GJ_ARGUMENT_I64) {
            memcpy(to, &value, sizeof value);
        } else if (argument->kind == GJ_ARGUMENT_I32) {
            int32_t narrow = (int32_t)value;
            if (narrow != value)
                return false;
            memcpy(to, &narrow, sizeof narrow);
        } else {
            double factor = (double[]){operands->alpha, operands->beta, operands->lora_scale}[argument->value];
            if (argument->kind == GJ_ARGUMENT_F64)
                memcpy(to, &factor, sizeof factor);
            else
                memcpy(to, &(float){(float)factor}, sizeof(float));
        }
    }
    return true;
}

gemm_jit_status gj_kernel_launch(const gj_kernel *kernel, const gj_problem *problem, const gj_operands *operands,
                                 gj_memory memory, void *stream) {
    const gj_recipe *recipe = &kernel->recipe;
    int64_t slots[GJ_MAX_SLOTS];
    alignas(GJ_MAP_BYTES) char parameters[GJ_MAX_PARAMETER_BYTES];
    set_inputs(&recipe->program, problem, operands, memory, slots);
    if (!gj_program_run(&recipe->program, slots) || !write_arguments(recipe, operands, slots, parameters))
        return too_large();
    for (int i = 0; i < recipe->kernel_count; i++)
        if (slots[recipe->kernels[i].grid] > INT32_MAX)
            return too_large();
    GJ_TRY(write_maps(kernel, slots, parameters));

    for (int i = 0; i < recipe->kernel_count; i++) {
        gj_launch_shape shape = shape_of(&recipe->kernels[i]);
        int64_t grid = slots[recipe->kernels[i].grid];
        if (grid > 0)
            GJ_TRY(kernel->device->backend->launch(kernel->device, kernel->functions[i], &shape, grid, parameters,
                                                   stream));
    }
    return GEMM_JIT_OK;
}
