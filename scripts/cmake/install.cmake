# The library, its header, the command, the drop-in for cuBLAS, a CMake package and a pkg-config file.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gemm_jit)
install(TARGETS gemm_jit EXPORT gemm_jit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS gemm-jit)
install(TARGETS gemm_jit_cublas DESTINATION ${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE tools/cli/exec.c PROPERTY COMPILE_DEFINITIONS GJ_LIBRARIES_FROM_PROGRAMS="${libraries_from_programs}")
install(EXPORT gemm_jit NAMESPACE gemm_jit:: FILE gemm_jit-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(gemm_jit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gemm_jit-config-version.cmake DESTINATION ${package_folder})

# Paths are relative to the file itself, so that `cmake --install --prefix` may choose any place.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/gemm_jit.pc.in gemm_jit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gemm_jit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
