// The two products of a transformer's feed-forward layer, over MPI ranks that have a GPU each:
//
//     mpirun -n 2 ./tensor_parallel
//
// Each rank makes its own columns of the hidden layer, which are its share of the second product's k.
#include <cuda_runtime_api.h>
#include <gemm_jit.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TOKENS = 1024,
    WIDTH = 1024,
    HIDDEN_EACH = 2048
};

// The other ranks would wait for this one, so a failure ends them all.
#define CHECK(call, message)                                                                                           \
    do {                                                                                                               \
        int result = (call);                                                                                           \
        if (result != 0) {                                                                                             \
            fprintf(stderr, "%s: %s\n", #call, message);                                                               \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                                              \
        }                                                                                                              \
    } while (0)
#define CUDA(call) CHECK(call, cudaGetErrorString((cudaError_t)result))
#define NCCL(call) CHECK(call, ncclGetErrorString((ncclResult_t)result))
#define GEMM(call) CHECK(call, gemm_jit_last_error())

static gemm_jit_matrix filled(size_t count, float value) {
    float *host = malloc(count * sizeof *host);
    void *device;
    CHECK(host == NULL, "out of memory");
    for (size_t i = 0; host && i < count; i++)
        host[i] = value;
    CUDA(cudaMalloc(&device, count * sizeof *host));
    CUDA(cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyHostToDevice));
    free(host);
    return (gemm_jit_matrix){.data = device, .dtype = GEMM_JIT_F32};
}

static int choose_device(void) {
    MPI_Comm machine;
    int local_rank, devices;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(local_rank % devices));
    return local_rank % devices;
}

int main(int count, char **words) {
    int rank, ranks;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    gemm_jit_options context = GEMM_JIT_OPTIONS_INIT;
    context.device = choose_device();

    ncclUniqueId id;
    ncclComm_t nccl;
    if (rank == 0)
        NCCL(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    NCCL(ncclCommInitRank(&nccl, ranks, id, rank));

    gemm_jit_communicator *communicator;
    gemm_jit_communicator_options options = GEMM_JIT_COMMUNICATOR_OPTIONS_INIT;
    options.options = &context;
    options.nccl = nccl;
    GEMM(gemm_jit_communicator_create(&options, &communicator));

    gemm_jit_args up = GEMM_JIT_ARGS_INIT, down = GEMM_JIT_ARGS_INIT;
    up.m = TOKENS, up.n = HIDDEN_EACH, up.k = WIDTH;
    up.a = filled((size_t)TOKENS * WIDTH, 1);
    up.b = filled((size_t)HIDDEN_EACH * WIDTH, (float)(rank + 1) / WIDTH);
    up.d = filled((size_t)TOKENS * HIDDEN_EACH, 0);
    up.activation = "relu";
    down.m = TOKENS, down.n = WIDTH, down.k = HIDDEN_EACH;
    down.a = up.d;
    down.b = filled((size_t)WIDTH * HIDDEN_EACH, 1.0f / HIDDEN_EACH);
    down.bias = filled(WIDTH, 0.5f);
    down.c = down.d = up.a, down.beta = 1; // the residual
    up.b.transposed = down.b.transposed = 1;
    GEMM(gemm_jit(NULL, &up));
    GEMM(gemm_jit_communicator_multiply(communicator, GEMM_JIT_ALL_REDUCE, &down));

    float last, expected = (float)(ranks * (ranks + 1)) / 2 + 1.5f;
    CUDA(cudaMemcpy(&last, (const float *)down.d.data + TOKENS * WIDTH - 1, sizeof last, cudaMemcpyDeviceToHost));
    printf("rank %d of %d has %g, and expects %g\n", rank, ranks, last, expected);
    gemm_jit_communicator_destroy(communicator);
    NCCL(ncclCommDestroy(nccl));
    MPI_Finalize();
    return last == expected ? EXIT_SUCCESS : EXIT_FAILURE;
}
