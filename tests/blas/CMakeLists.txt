if(GEMM_JIT_SANITIZE) # a sanitised library loads only into a sanitised program
    return()
endif()
add_library(blas_adapter MODULE adapter.c)
target_link_libraries(blas_adapter PRIVATE gemm_jit_internals)
foreach(routine sgemm dgemm)
    register_test(blas/${routine} ${CMAKE_CURRENT_SOURCE_DIR}/reference_test.sh $<TARGET_FILE:blas_adapter> ${routine})
endforeach()
