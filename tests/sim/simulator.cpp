#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>

#include "tests/sim/banks.hpp"
#include "tests/sim/compile.hpp"
#include "tests/sim/dependent_launch.hpp"

extern "C" {
#include "tests/sim/simulator.h"

#include "codegen/compiler.h"
#include "core/problem/cover.h"
#include "core/problem/problem_text.h"
#include "core/problem/unpacking.h"
#include "core/util/integers.h"
#include "device/launch/kernel.h"
#include "tuner/verification.h"
}

namespace {

const sim_run *current;

gemm_jit_status find_function(gj_device *device, void *module, const char *name, const gj_launch_shape *shape,
                              void **function, int *resident) {
    GJ_TRY(gj_cpu_backend.find_function(device, module, name, shape, function, resident));
    *resident = std::max(*resident * 2 / shape->cluster, 1) * shape->cluster;
    return GEMM_JIT_OK;
}

// The limits are those of cuTensorMapEncodeTiled.
gemm_jit_status encode_map(const gj_tensor_map *map, void *encoded) {
    const int row_bytes = map->box[0] * map->element_bytes;
    if ((map->address | map->stride_bytes[0] | map->stride_bytes[1] | unsigned(row_bytes)) % 16 != 0 ||
        std::max(map->box[0], map->box[1]) > 256 || (map->swizzle_bytes && row_bytes > map->swizzle_bytes) ||
        std::count(map->size, map->size + 3, 0))
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the driver would refuse this tensor map");
    std::memcpy(encoded, map, sizeof *map);
    return GEMM_JIT_OK;
}

// A launch with its own copy of the parameters.
struct Recorded {
    void *function;
    gj_launch_shape shape;
    int64_t grid;
    alignas(GJ_MAP_BYTES) char parameters[GJ_MAX_PARAMETER_BYTES];
};

sim::Launch launch_of(void *function, const gj_launch_shape &shape, int64_t grid, const void *parameters) {
    return {reinterpret_cast<void (*)(const void *)>(function),
            parameters,
            sim::warp_size_of(current->target),
            sim::u32(grid),
            sim::u32(shape.threads),
            sim::u32(shape.shared_bytes),
            sim::u32(shape.cluster),
            sim::u32(current->resident_clusters),
            current->seed,
            current->starves,
            current->zero_filled};
}

gemm_jit_status launch(gj_device *, void *function, const gj_launch_shape *shape, int64_t grid, void *parameters,
                       void *) {
    std::optional<sim::BankCounter> counter;
    if (current->conflicts)
        counter.emplace(current->target, function, *current->conflicts);
    const std::string failure = sim::run(launch_of(function, *shape, grid, parameters));
    return failure.empty() ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "%s", failure.c_str());
}

gemm_jit_status record(gj_device *, void *function, const gj_launch_shape *shape, int64_t grid, void *parameters,
                       void *list) {
    if (grid % shape->cluster != 0)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the grid is not a whole number of clusters");
    Recorded recorded = {function, *shape, grid, {}};
    std::memcpy(recorded.parameters, parameters, sizeof recorded.parameters);
    static_cast<std::vector<Recorded> *>(list)->push_back(recorded);
    return GEMM_JIT_OK;
}

gemm_jit_status record_launches(gj_kernel kernel, const gj_problem &problem, const gj_operands &operands,
                                gj_memory memory, std::vector<Recorded> *launches) {
    gj_device device = *kernel.device;
    gj_backend backend = *device.backend;
    backend.launch = record;
    device.backend = &backend;
    kernel.device = &device;
    launches->clear();
    return gj_kernel_launch(&kernel, &problem, &operands, memory, launches);
}

gemm_jit_status record_hidden(const gj_kernel &kernel, const gj_call &call, gj_memory memory, sim::InUse in_use,
                              size_t finished_bytes, std::vector<Recorded> *launches) {
    gj_operands operands = call.operands;
    sim::hide(in_use, finished_bytes, call.problem, operands, memory);
    return record_launches(kernel, call.problem, operands, memory, launches);
}

// How far into the scratch the first so many kernels write.
gemm_jit_status find_finished_bytes(const gj_kernel &kernel, const gj_call &call, gj_memory memory, size_t count,
                                    size_t *bytes) {
    constexpr char UNWRITTEN = 0x5A;
    gj_needs needs;
    GJ_TRY(gj_kernel_needs(&kernel, &call.problem, &call.operands, &needs));
    std::vector<char> scratch(size_t(needs.scratch_bytes), UNWRITTEN);
    std::vector<Recorded> launches;
    GJ_TRY(record_launches(kernel, call.problem, call.operands, {scratch.data(), memory.counters}, &launches));
    for (Recorded *each = launches.data(); each < launches.data() + count; each++)
        GJ_TRY(launch(nullptr, each->function, &each->shape, each->grid, each->parameters, nullptr));
    const auto last = std::find_if(scratch.rbegin(), scratch.rend(), [](char byte) { return byte != UNWRITTEN; });
    *bytes = size_t(gj_round_up(scratch.rend() - last, GJ_WORKSPACE_ALIGNMENT));
    return GEMM_JIT_OK;
}

const char *name_of(const gj_kernel &kernel, void *function) {
    const auto *found = std::find(kernel.functions, kernel.functions + kernel.recipe.kernel_count, function);
    return kernel.recipe.kernels[found - kernel.functions].name;
}

// The caller's last kernel lets ours start at once, and runs until one of ours cannot start without its end.
gemm_jit_status check_early_starts(const gj_kernel &kernel, const gj_call &call, gj_memory memory) {
    std::vector<Recorded> beside_caller, after_caller;
    GJ_TRY(record_hidden(kernel, call, memory, sim::InUse::by_the_caller, 0, &beside_caller));
    GJ_TRY(record_hidden(kernel, call, memory, sim::InUse::by_this_call, 0, &after_caller));
    bool caller_has_ended = false, has_run_main = false;
    for (size_t i = 0; i < beside_caller.size(); i++) {
        const Recorded &next = caller_has_ended ? after_caller[i] : beside_caller[i];
        if (!next.shape.dependent) {
            caller_has_ended = true;
            continue;
        }
        const sim::EarlyStart start =
            sim::start_early(launch_of(next.function, next.shape, next.grid, next.parameters));
        if (!start.failure.empty())
            return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "%s: %s", name_of(kernel, next.function), start.failure.c_str());
        has_run_main |= next.function == kernel.functions[kernel.recipe.main_kernel];
        if (start.holds_next_back && !caller_has_ended && i > 0 && !has_run_main) {
            size_t finished_bytes = 0;
            GJ_TRY(find_finished_bytes(kernel, call, memory, i, &finished_bytes));
            GJ_TRY(record_hidden(kernel, call, memory, sim::InUse::by_this_call, finished_bytes, &after_caller));
        }
        caller_has_ended |= start.holds_next_back;
    }
    return GEMM_JIT_OK;
}

using Renderer = gemm_jit_status (*)(gj_generator *, gj_rendered *);

gemm_jit_status render_variant(gj_generator *generator, gj_rendered *rendered) {
    if (current->variant)
        return gj_generator_render(generator, current->variant, rendered);
    gj_ranking general;
    GJ_TRY(gj_generator_rank_general(generator, &general));
    const gemm_jit_status status = gj_generator_render(generator, general.items->variant.text, rendered);
    free(general.items);
    return status;
}

gemm_jit_status render(const gj_machine &machine, const gj_problem &problem, Renderer renderer, gj_rendered *rendered) {
    gj_template_set library;
    gj_generator *generator = nullptr;
    GJ_TRY(gj_template_set_open(sim_templates, &library));
    gemm_jit_status status = gj_generator_open(&library, &machine, &problem, &generator);
    if (!status)
        status = renderer(generator, rendered);
    gj_generator_close(generator);
    gj_template_set_close(&library);
    return status;
}

gemm_jit_status compile(const std::string &source, gj_binary *binary) {
    setenv("GEMM_JIT_CC", CXX_COMPILER, 1);
    const gemm_jit_status status = sim::compile(source, binary, !current->conflicts);
    unsetenv("GEMM_JIT_CC"); // weights are packed on the cpu back end
    return status;
}

// The run's device, with its variant loaded.
struct Session {
    gj_backend backend = gj_cpu_backend;
    gj_device device = {};
    gj_rendered rendered = {}, rendered_checker = {};
    gj_binary binary = {}, checker_binary = {};
    void *module = nullptr;
    gj_kernel kernel;
    gj_checker checker = {};

    explicit Session(const sim_run *run) {
        current = run;
        backend.find_function = find_function;
        backend.encode_map = encode_map;
        backend.launch = launch;
        device.backend = &backend;
        device.machine = {"simulator", "", run->sms, 0};
        std::snprintf(device.machine.target, sizeof device.machine.target, "%s", run->target);
    }

    ~Session() {
        gj_checker_unload(&checker);
        if (module)
            backend.unload(module);
        gj_binary_free(&binary);
        gj_binary_free(&checker_binary);
        gj_rendered_free(&rendered);
        gj_rendered_free(&rendered_checker);
    }

    gemm_jit_status load_kernel(const gj_problem &problem, Renderer renderer = render_variant) {
        GJ_TRY(render(device.machine, problem, renderer, &rendered));
        std::string source = rendered.source;
        if (current->find) {
            const size_t place = source.find(current->find);
            if (place == std::string::npos)
                return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "the source has no '%s' to change", current->find);
            source.replace(place, std::strlen(current->find), current->replace);
        }
        GJ_TRY(compile(source, &binary));
        GJ_TRY(backend.load(binary.code, binary.size, &module));
        return gj_kernel_bind(&device, module, rendered.recipe, &kernel);
    }

    gemm_jit_status load_checker(const gj_problem &problem) {
        GJ_TRY(render(device.machine, problem, gj_generator_render_checker, &rendered_checker));
        GJ_TRY(compile(rendered_checker.source, &checker_binary));
        return gj_checker_load(&device, nullptr, &checker_binary, &checker);
    }
};

} // namespace

const char *sim_templates = SOURCE_ROOT "/tests/sim/templates";

gemm_jit_status sim_multiply(const gemm_jit_args *args, const sim_run *run) {
    Session session(run);
    gj_call call;
    gj_needs needs;
    GJ_TRY(gj_call_describe(args, &call));
    GJ_TRY(session.load_kernel(run->variant ? call.problem : gj_general_problem(&call.problem, 2048, 512, false)));
    GJ_TRY(gj_kernel_needs(&session.kernel, &call.problem, &call.operands, &needs));
    constexpr size_t GUARD = 4096;
    std::vector<char> scratch(size_t(needs.scratch_bytes) + GUARD, char(0xFF));
    std::vector<char> counters(size_t(needs.counter_bytes) + GUARD, 0);
    const gj_memory memory = {scratch.data(), counters.data()};
    GJ_TRY(check_early_starts(session.kernel, call, memory));
    GJ_TRY(gj_kernel_launch(&session.kernel, &call.problem, &call.operands, memory, nullptr));
    if (size_t(std::count(scratch.end() - GUARD, scratch.end(), char(0xFF))) != GUARD)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the kernel writes beyond its scratch");
    if (size_t(std::count(counters.begin(), counters.end(), 0)) != counters.size())
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the kernel leaves a counter that is not zero");
    return GEMM_JIT_OK;
}

gemm_jit_status sim_unpack(const gemm_jit_matrix *b, int64_t n, int64_t k, const gemm_jit_matrix *out,
                           const sim_run *run) {
    Session session(run);
    gj_problem problem;
    gj_operands operands;
    GJ_TRY(gj_describe_unpacking(b, n, k, out, &problem, &operands));
    GJ_TRY(session.load_kernel(gj_kind_of_weights(&problem), gj_generator_render_unpacker));
    return gj_kernel_launch(&session.kernel, &problem, &operands, {}, nullptr);
}

gemm_jit_status sim_verify(const char *problem_text, const sim_run *run) {
    Session session(run);
    gj_problem problem = gj_problem_blank();
    GJ_TRY(gj_problem_read(&problem, problem_text));
    GJ_TRY(session.load_kernel(problem));
    GJ_TRY(session.load_checker(problem));
    gj_verification verification;
    gj_verdict verdict;
    gemm_jit_status status = gj_verification_create(&session.checker, &problem, false, &verification);
    if (!status)
        status = gj_verification_verify(&verification, &session.kernel, &verdict);
    gj_verification_destroy(&verification);
    GJ_TRY(status);
    return verdict.right ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "it is rejected: %s", verdict.fault);
}

gemm_jit_status sim_execute(const char *statements, const sim_run *run) {
    Session session(run);
    const std::string source = "extern \"C\" void warp(const __grid_constant__ int unused) {\n"
                               "using namespace sim;\n"
                               "const u32 lane = threadIdx.x, base = shared_base();\n" +
                               std::string(statements) + "\n}\n";
    GJ_TRY(compile(source, &session.binary));
    GJ_TRY(session.backend.load(session.binary.code, session.binary.size, &session.module));
    gj_launch_shape shape = {};
    shape.threads = int(sim::warp_size_of(run->target));
    shape.shared_bytes = 64 << 10;
    shape.cluster = 1;
    void *function;
    int resident, unused = 0;
    GJ_TRY(find_function(&session.device, session.module, "warp", &shape, &function, &resident));
    return launch(&session.device, function, &shape, 1, &unused, nullptr);
}
