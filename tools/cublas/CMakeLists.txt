# The drop-in for cuBLAS. It opens the library beside it once a program multiplies.
file(GLOB drop_in_sources CONFIGURE_DEPENDS *.c)
add_library(gemm_jit_cublas MODULE ${drop_in_sources})
add_dependencies(gemm_jit_cublas gemm_jit)
target_compile_definitions(gemm_jit_cublas PRIVATE _GNU_SOURCE)
target_include_directories(gemm_jit_cublas PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(gemm_jit_cublas PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(gemm_jit_cublas PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gemm_jit_cublas PROPERTIES C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                 BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
