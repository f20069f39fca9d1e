# This also builds by itself, against an installed gemm-jit.
cmake_minimum_required(VERSION 3.20)
project(gemm_jit_examples LANGUAGES C)

if(NOT TARGET gemm_jit::gemm_jit)
    find_package(gemm_jit REQUIRED)
endif()

add_executable(linear linear.c)
target_link_libraries(linear PRIVATE gemm_jit::gemm_jit)
