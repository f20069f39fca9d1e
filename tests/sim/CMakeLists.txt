# Sanitizers lose track of the simulator's fibers. It checks shared memory itself, and fences operands with pages.
if(GEMM_JIT_SANITIZE)
    return()
endif()

enable_language(CXX)
add_executable(sim_kernels_test kernels.c copies.cpp lanes.cpp matrices.cpp simulator.cpp sync.cpp)
target_compile_features(sim_kernels_test PRIVATE cxx_std_17)
target_compile_definitions(sim_kernels_test PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}"
                                                    CXX_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(sim_kernels_test PRIVATE test_support)
# The kernels that it loads call back into it.
set_target_properties(sim_kernels_test PROPERTIES ENABLE_EXPORTS ON)
register_test(sim/kernels sim_kernels_test)
