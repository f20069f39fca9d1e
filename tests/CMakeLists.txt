# Each FOLDER/NAME_test.c is the test FOLDER/NAME, built as tests/FOLDER_NAME_test and labelled FOLDER.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources} gpu/cases.c gpu/sm_blocker.c gpu/rig.c)
target_link_libraries(test_support PUBLIC gemm_jit_internals PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC TEST_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
set_source_files_properties(support/reference.c PROPERTIES COMPILE_OPTIONS -O3)

# These are labelled slow, which `scripts/test.sh --quick` leaves out. They start first, in this order, so that no core
# is left to finish a long test alone.
set_property(GLOBAL PROPERTY slow_tests
    templates/nvidia_code runtime/formats sim/amd_formats sim/nvidia_formats templates/amd_code templates/gpu_cases
    sim/blackwell sim/microscales sim/blackwell_faults sim/blackwell_descriptors
    runtime/fusion sim/nvidia multi_device/tensor sim/amd sim/hip_backend sim/lora_in_main_loop export/large
    sweep/resume sweep/devices multi_device/links sweep/cluster sim/hopper_fusion runtime/alloc_failure export/outdated
    sim/stand_ins background/endings background/tiers background/declining background/threads
    templates/first_choice_code templates/blackwell_code templates/gfx950_code
    templates/unpack_code sim/portable_fusion templates/cover
    sim/routing runtime/moe sim/programs sim/amd_arithmetic sim/precisions templates/older_nvrtc blas/dgemm export/shipping
    multi_device/commands scripts/gpu_report cublas/drop_in)

function(register_test name)
    get_filename_component(folder ${name} DIRECTORY)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS ${folder} SKIP_RETURN_CODE 77 TIMEOUT 600)
    get_property(slow_tests GLOBAL PROPERTY slow_tests)
    list(FIND slow_tests ${name} place)
    if(place GREATER_EQUAL 0)
        math(EXPR cost "1000 - ${place}")
        set_tests_properties(${name} PROPERTIES LABELS "${folder};slow" COST ${cost})
    endif()
endfunction()

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
foreach(source IN LISTS test_sources)
    string(REGEX REPLACE "_test\\.c$" "" name ${source})
    string(REPLACE "/" "_" target ${name}_test)
    add_executable(${target} ${source})
    target_link_libraries(${target} PRIVATE test_support)
    register_test(${name} ${target})
endforeach()

foreach(target multi_device_group_test multi_device_links_test) # see support/fake_gpu.h
    target_link_options(${target} PRIVATE LINKER:--wrap=gj_backend_choose)
endforeach()
set_target_properties(background_declining_test background_threads_test tuner_choice_test
                      PROPERTIES ENABLE_EXPORTS ON) # their BLAS
foreach(target runtime_process_test sweep_unproven_test device_blackwell_test)
    add_dependencies(${target} gemm-jit)
    target_compile_definitions(${target} PRIVATE COMMAND="$<TARGET_FILE:gemm-jit>")
endforeach()
add_dependencies(runtime_process_test gemm_jit)
target_compile_definitions(runtime_process_test PRIVATE LIBRARY="$<TARGET_FILE:gemm_jit>")
target_sources(python_weight_order_test PRIVATE ../python/native/weight_order.c)
target_sources(runtime_alloc_failure_test PRIVATE runtime/alloc_failure.c)
foreach(function malloc calloc realloc aligned_alloc strdup strndup fopen pthread_create luaL_newstate)
    target_link_options(runtime_alloc_failure_test PRIVATE LINKER:--wrap=${function})
endforeach()
# Linked under the real library's name, it is what the library finds.
add_library(nccl_stand_in SHARED multi_device/nccl_stand_in.c)
target_include_directories(nccl_stand_in PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(nccl_stand_in PRIVATE _GNU_SOURCE)
set_target_properties(nccl_stand_in PROPERTIES OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY stand-in)
target_link_libraries(multi_device_tensor_test PRIVATE nccl_stand_in)

target_link_libraries(gpu_formats_test PRIVATE gemm_jit_commands)
add_custom_target(gpu_tests DEPENDS gpu_variants_test gpu_answers_test gpu_launches_test gpu_hosting_test
                                    gpu_formats_test gpu_fusion_test gpu_busy_test gpu_precision_test
                                    gpu_invariance_test gpu_group_test gpu_ranks_test gpu_soak_test gpu_contexts_test
                                    gpu_background_test gpu_no_memory_test gpu_unpack_test gpu_programs_test
                                    gpu_microscaled_test)
set_tests_properties(gpu/no_memory PROPERTIES RUN_SERIAL ON)
add_custom_target(thread_tests DEPENDS runtime_threads_test background_threads_test core_pool_test multi_device_group_test)

# These drive the command, and take its path first.
function(register_script name)
    file(GLOB script ${PROJECT_SOURCE_DIR}/tests/${name}_test.*)
    register_test(${name} ${script} $<TARGET_FILE:gemm-jit> ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
endfunction()

foreach(name cli/usage cli/commands cli/output workload/formats workload/models workload/checkpoints workload/samples
             workload/folders
             sweep/faults sweep/resume export/exchange export/large export/upkeep report/page multi_device/commands)
    register_script(${name})
endforeach()
register_script(export/staleness)
register_script(export/programs)
register_script(sweep/outcomes $<TARGET_FILE:only_if_faster>)
register_test(layout/layers ${CMAKE_CURRENT_SOURCE_DIR}/layout/layers_test.py)
register_script(export/outdated $<TARGET_FILE_DIR:cuda_stand_in>)
register_script(templates/older_nvrtc)
register_script(sweep/cluster $<$<BOOL:${MPI_FOUND}>:${MPIEXEC_EXECUTABLE}>)
set(application_sanitizers undefined)
if(GEMM_JIT_SANITIZE)
    set(application_sanitizers ${GEMM_JIT_SANITIZE})
endif()
register_script(export/shipping $<TARGET_FILE:gemm_jit> -fsanitize=${application_sanitizers})
add_library(clang_hiprtc SHARED codegen/clang_hiprtc.c)
target_link_libraries(clang_hiprtc PRIVATE gemm_jit_internals)
target_link_options(clang_hiprtc PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(clang_hiprtc PROPERTIES OUTPUT_NAME hiprtc VERSION 7.0 SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY clang)
register_script(templates/first_choice_code $<TARGET_FILE:clang_hiprtc>)
foreach(vendor nvidia blackwell amd gfx950)
    register_test(templates/${vendor}_code ${CMAKE_CURRENT_SOURCE_DIR}/templates/machine_code_test.sh
                  $<TARGET_FILE:gemm-jit> ${vendor} $<TARGET_FILE:clang_hiprtc>)
endforeach()
if(NOT GEMM_JIT_SANITIZE) # a sanitised library loads only into a sanitised program
    add_library(test_elements MODULE support/elements.c)
    target_include_directories(test_elements PRIVATE ${PROJECT_SOURCE_DIR})
    set_target_properties(test_elements PROPERTIES C_VISIBILITY_PRESET default)
    target_link_libraries(test_elements PRIVATE m)
    register_test(oracle/ml_dtypes python3 ${CMAKE_CURRENT_SOURCE_DIR}/oracle/ml_dtypes_test.py
                  $<TARGET_FILE:test_elements>)
    add_subdirectory(cublas)
    register_test(package/install ${CMAKE_CURRENT_SOURCE_DIR}/package/install_test.sh ${PROJECT_BINARY_DIR})
endif()
register_script(scripts/as_sm_80)
if(NOT GEMM_JIT_SANITIZE) # these run over sim/'s stand-in for the HIP runtime
    register_script(scripts/gpu_report $<TARGET_FILE:amdhip64> c++ $<TARGET_FILE:gpu_variants_test>)
    add_library(gfx950_runtime SHARED codegen/gfx950_runtime.c)
    target_include_directories(gfx950_runtime PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(gfx950_runtime PRIVATE -Wl,--no-as-needed amdhip64)
    set_target_properties(gfx950_runtime PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY gfx950)
    add_executable(old_hiprtc_calls codegen/old_hiprtc_calls.c)
    target_link_libraries(old_hiprtc_calls PRIVATE test_support)
    register_script(codegen/old_hiprtc $<TARGET_FILE:gfx950_runtime> $<TARGET_FILE:old_hiprtc_calls>)
endif()
add_subdirectory(device)
