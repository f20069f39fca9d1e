find_path(CUDA_HEADERS cublasLt.h HINTS $ENV{CUDA_HOME} /usr/local/cuda PATH_SUFFIXES include)
if(NOT CUDA_HEADERS)
    register_test(device/vendor_headers sh -c "echo 'The CUDA toolkit is not installed' && exit 77")
    return()
endif()

# Our constants have NVIDIA's names behind GJ_, except that NVIDIA begins the driver's results with CUDA_.
set(pairs "")
foreach(header device/cuda/driver.h codegen/compilers/nvrtc_api.h cli/baseline/cublaslt_api.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
    file(READ ${PROJECT_SOURCE_DIR}/${header} text)
    string(REGEX MATCHALL "\n +GJ_[A-Z0-9_]+ =" definitions "${text}")
    foreach(definition IN LISTS definitions)
        string(REGEX REPLACE "\n +GJ_(.*) =" "\\1" name "${definition}")
        string(REGEX REPLACE "^CU_(SUCCESS|ERROR)" "CUDA_\\1" theirs ${name})
        string(APPEND pairs "SAME_VALUE(GJ_${name}, ${theirs})\n")
    endforeach()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/vendor_constants.h "${pairs}")

register_test(
    device/vendor_headers
    c++ -std=c++17 -fsyntax-only -I${PROJECT_SOURCE_DIR} -I${CMAKE_CURRENT_BINARY_DIR} -I${CUDA_HEADERS}
    ${CMAKE_CURRENT_SOURCE_DIR}/vendor_headers_test.cpp)
