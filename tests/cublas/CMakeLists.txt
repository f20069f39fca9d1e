# The stand-ins have the real libraries' names and symbol versions.
include_directories(${PROJECT_SOURCE_DIR})
foreach(version 12 13)
    add_library(cublasLt_${version} SHARED stand_in_lt.c)
    add_library(cublas_${version} SHARED stand_in.c)
    target_link_libraries(cublas_${version} PUBLIC cublasLt_${version})
    foreach(name cublas cublasLt)
        target_compile_definitions(${name}_${version} PRIVATE VERSION=${version})
        target_link_options(${name}_${version} PRIVATE LINKER:--default-symver)
        set_target_properties(${name}_${version} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                                                            LIBRARY_OUTPUT_DIRECTORY ${version})
    endforeach()
endforeach()
add_library(cublas_plugin MODULE plugin.c)
target_link_libraries(cublas_plugin PRIVATE cublas_12)
add_executable(cublas_program program.c ../support/elements.c)
target_link_libraries(cublas_program PRIVATE cublas_13 Threads::Threads ${CMAKE_DL_LIBS} m)
add_library(cublas_on_gpu OBJECT on_gpu.c) # only compiled, since linking it takes a CUDA toolkit
register_script(cublas/drop_in $<TARGET_FILE:cublas_program> $<TARGET_FILE:cublas_plugin>)
