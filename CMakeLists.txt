cmake_minimum_required(VERSION 3.20)

file(STRINGS include/gemm_jit.h version_line REGEX "define GEMM_JIT_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(gemm_jit VERSION ${version} LANGUAGES C DESCRIPTION "Matrix multiplication with kernels made for the problem")

option(GEMM_JIT_TESTS "Build the tests" OFF)
option(GEMM_JIT_MPI "Let sweeps spread over MPI ranks, if MPI is installed" ON)
option(GEMM_JIT_HWLOC "Give a device group's threads cores of their own, if hwloc is installed" ON)
option(GEMM_JIT_PYTHON "Build the Python binding, as pip does" OFF)
option(GEMM_JIT_WERROR "Treat warnings as errors" OFF)
set(GEMM_JIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${GEMM_JIT_WERROR}>:-Werror>)
if(GEMM_JIT_SANITIZE)
    add_compile_options(-fsanitize=${GEMM_JIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${GEMM_JIT_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua>=5.4)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET sqlite3>=3.36 jansson)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8) # only its header

file(GLOB_RECURSE templates CONFIGURE_DEPENDS templates/*.lua templates/*.cu templates/*.c)
add_custom_command(
    OUTPUT embedded_templates.c
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/templates -DOUTPUT=embedded_templates.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${templates} cmake/embed.cmake
    VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.c device/*.c codegen/*.c db/*.c launch/*.c tuner/*.c runtime/*.c
     parallel/*.c)
add_library(gemm_jit_objects OBJECT ${sources} embedded_templates.c)
target_compile_definitions(gemm_jit_objects PUBLIC _GNU_SOURCE)
target_compile_options(gemm_jit_objects PRIVATE -fno-semantic-interposition)
target_include_directories(gemm_jit_objects PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(gemm_jit_objects SYSTEM PUBLIC ${XXHASH_INCLUDE_DIRS})
target_link_libraries(gemm_jit_objects PUBLIC PkgConfig::LUA PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} m)

if(GEMM_JIT_HWLOC)
    pkg_check_modules(HWLOC IMPORTED_TARGET hwloc>=2.5)
endif()
if(GEMM_JIT_HWLOC AND HWLOC_FOUND)
    target_compile_definitions(gemm_jit_objects PUBLIC GJ_HAS_HWLOC)
    target_link_libraries(gemm_jit_objects PUBLIC PkgConfig::HWLOC)
endif()

# Everything, for the command, the benchmarks and the tests.
add_library(gemm_jit_internals STATIC)
target_link_libraries(gemm_jit_internals PUBLIC gemm_jit_objects)

# The product. It cannot be unloaded, since its default contexts and their threads last as long as the process.
add_library(gemm_jit SHARED)
add_library(gemm_jit::gemm_jit ALIAS gemm_jit)
target_link_libraries(gemm_jit PRIVATE $<BUILD_INTERFACE:gemm_jit_objects>)
target_include_directories(gemm_jit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(gemm_jit PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,nodelete)
set_target_properties(gemm_jit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 PUBLIC_HEADER include/gemm_jit.h)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS workload/*.c table/*.c report/*.c sweep/*.c cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "/(cli/main|sweep/cluster/[a-z]+)\\.c$")
add_library(gemm_jit_commands STATIC ${command_sources})
target_link_libraries(gemm_jit_commands PUBLIC gemm_jit_internals)
if(GEMM_JIT_MPI)
    find_package(MPI COMPONENTS C)
endif()
if(MPI_FOUND)
    target_sources(gemm_jit_commands PRIVATE sweep/cluster/mpi.c)
    target_link_libraries(gemm_jit_commands PRIVATE MPI::MPI_C)
else()
    target_sources(gemm_jit_commands PRIVATE sweep/cluster/absent.c)
endif()
add_executable(gemm-jit cli/main.c)
add_executable(gemm-jit-costs benchmarks/costs.c benchmarks/contest.c)
add_executable(gemm-jit-table-quality benchmarks/table_quality.c benchmarks/contest.c)
add_executable(gemm-jit-uneven benchmarks/uneven.c)
target_link_options(gemm-jit-uneven PRIVATE LINKER:--wrap=gj_backend_choose)
foreach(program gemm-jit gemm-jit-costs gemm-jit-table-quality gemm-jit-uneven)
    target_link_libraries(${program} PRIVATE gemm_jit_commands)
endforeach()

include(cmake/install.cmake)
if(NOT SKBUILD)
    add_subdirectory(examples)
endif()
if(GEMM_JIT_PYTHON)
    add_subdirectory(python)
endif()
if(GEMM_JIT_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(tests/sim)
endif()
