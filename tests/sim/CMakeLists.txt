# ThreadSanitizer loses track of the simulator's fibers, and would have nothing to find among them.
if(GEMM_JIT_SANITIZE MATCHES "thread")
    return()
endif()

enable_language(CXX)
find_library(BOOST_CONTEXT boost_context REQUIRED)
add_compile_definitions(SOURCE_ROOT="${PROJECT_SOURCE_DIR}" CXX_COMPILER="${CMAKE_CXX_COMPILER}")

add_library(simulator OBJECT amd.cpp compile.cpp copies.cpp lanes.cpp matrices.cpp numbers.cpp sync.cpp)
target_compile_features(simulator PUBLIC cxx_std_17)
target_link_libraries(simulator PUBLIC gemm_jit_internals ${BOOST_CONTEXT})

add_executable(sim_kernels_test kernels.c simulator.cpp)
target_link_libraries(sim_kernels_test PRIVATE simulator test_support)
set_target_properties(sim_kernels_test PROPERTIES ENABLE_EXPORTS ON) # the kernels that it loads call back into it
register_test(sim/faults sim_kernels_test)
register_test(sim/nvidia sim_kernels_test plain sm_90a)
register_test(sim/amd sim_kernels_test plain gfx942 gfx1100 gfx1201)
register_test(sim/nvidia_formats sim_kernels_test quantised sm_90a sm_80)
register_test(sim/amd_formats sim_kernels_test quantised gfx942 gfx90a gfx1100 gfx1201)
register_test(sim/hopper_fusion sim_kernels_test fused sm_90a)
register_test(sim/portable_fusion sim_kernels_test fused sm_80 gfx942 gfx90a gfx1100 gfx1201)
register_test(sim/lora_in_main_loop sim_kernels_test one_adapter)
register_test(sim/gating sim_kernels_test gating)
register_test(sim/precisions sim_kernels_test wide sm_90a sm_80 gfx942 gfx1201)

# Linked under the real runtime's name, it is what the library's dlopen finds.
add_library(amdhip64 SHARED hip_stand_in.cpp)
target_link_libraries(amdhip64 PRIVATE simulator)
target_link_options(amdhip64 PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(amdhip64 PROPERTIES SOVERSION 6)
foreach(name hip_backend scratch)
    add_executable(sim_${name}_test ${name}.c)
    target_link_libraries(sim_${name}_test PRIVATE test_support -Wl,--no-as-needed amdhip64)
    register_test(sim/${name} sim_${name}_test)
endforeach()
register_script(sweep/devices $<TARGET_FILE:amdhip64> ${CMAKE_CXX_COMPILER})
