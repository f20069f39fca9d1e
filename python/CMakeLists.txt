# The binding, with the library inside it, the command, and the drop-in for cuBLAS with the library that it opens.
# A wheel has nothing else of the C build.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB binding_sources CONFIGURE_DEPENDS native/*.c)
add_library(gemm_jit_python MODULE ${binding_sources})
target_compile_definitions(gemm_jit_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(gemm_jit_python PRIVATE gemm_jit_objects Python::Module)
target_link_options(gemm_jit_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map
                    LINKER:-z,nodelete)
set_target_properties(gemm_jit_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so)

install(TARGETS gemm_jit_python gemm-jit gemm_jit_cublas DESTINATION gemm_jit COMPONENT python EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:gemm_jit> RENAME libgemm_jit.so.0 DESTINATION gemm_jit COMPONENT python EXCLUDE_FROM_ALL)
