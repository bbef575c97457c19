cmake_minimum_required(VERSION 3.25)
# LLVM's package file needs C.
project(weft VERSION 0.1.0 DESCRIPTION "Lazy tensors, fused and JIT-compiled" LANGUAGES C CXX)

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TOOLS "Build weft-opt, weft-compile and weft-run" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PYTHON "Build the Python module; it needs nanobind" OFF)
option(WEFT_RUNTIME_ONLY "Build only weft::runtime, which needs no LLVM, as for another processor" OFF)
# What scripts/gpu-bundle builds. The library exports its internals, so that the tests and the Python module
# can share it, and the module keeps to Python 3.12's stable ABI.
option(WEFT_BUNDLE "Build one library for the tests and the Python module" OFF)
mark_as_advanced(WEFT_BUNDLE)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
include(GNUInstallDirs)
include(cmake/ccache.cmake)

# Without contraction, the interpreter and constant folding round as generated kernels do.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# GCC mistakes the moves of inlined vectors for reads of their unused room. It also merges the code of
# those that differ only in their size, and then warns of the size.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-array-bounds>")

# Clang 19 reports the stable_sort of GCC 12's library as using a deprecated function.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION MATCHES "^19")
  add_compile_options(-Wno-deprecated-declarations)
endif()
# A project that adds weft and names no build type would otherwise get it unoptimised.
add_compile_options($<$<CONFIG:>:-O2>)
if(WEFT_BUNDLE)
  add_link_options(LINKER:--as-needed,--strip-all)
endif()
include(cmake/dependencies.cmake)

include(cmake/layers.cmake)
if(WEFT_RUNTIME_ONLY)
  include(cmake/install.cmake)
  return()
endif()

# For tests and tools, which may include anything.
add_library(weft_internal_headers INTERFACE)
target_include_directories(weft_internal_headers INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_internal_headers INTERFACE weft_basics)

# For a shared library that has the objects in it. support/os/outlive_exit.cpp gives the reason for the wrapping.
function(weft_embed_in target layers)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${layers}>)
  # CMake wants a source of the target's own.
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs=ALL,-Bsymbolic-functions,-z,nodelete,--wrap=__cxa_atexit)
endfunction()
function(weft_export_only target map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${map})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${map})
endfunction()

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
weft_embed_in(weft weft_objects)
# So that whoever has built the library can install all of it.
add_dependencies(weft weft_runtime)
# A program that uses weft's internals links `weft_internals`, and never weft::weft as well.
if(WEFT_BUNDLE)
  set(weft_internals weft weft_internal_headers)
else()
  set(weft_internals weft_objects weft_internal_headers)
  weft_export_only(weft ${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()
set_target_properties(weft PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Only this target has <torch/torch.h>, so that weft::weft can be used beside libtorch.
add_library(weft_torch INTERFACE)
add_library(weft::torch ALIAS weft_torch)
set_target_properties(weft_torch PROPERTIES EXPORT_NAME torch)
target_link_libraries(weft_torch INTERFACE weft)
target_include_directories(weft_torch INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/weft/libtorch>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/weft/libtorch>)
include(cmake/install.cmake)

if(WEFT_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  add_subdirectory(frontend/python)
endif()
if(WEFT_BUILD_TOOLS OR WEFT_BUILD_TESTS)
  add_subdirectory(tools)
endif()
if(WEFT_BUILD_EXAMPLES OR WEFT_BUILD_TESTS)
  add_subdirectory(examples)
endif()
if(WEFT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
