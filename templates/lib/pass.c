@ -- A small kernel before or after the main one, on any target. It calls NAME_in(p, block, thread).
@ inputs("name", "target")
@ if target.kind == "gpu" then
extern "C" __global__ void __launch_bounds__(PASS_THREADS, 1) ${name}(const __grid_constant__ Params p) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    ${name}_in(&p, blockIdx.x, threadIdx.x);
}
@ else
void ${name}(const struct Params *p, int64 block, int64 blocks, void *shared) {
    ${name}_in(p, block, 0);
}
@ end
