cmake_minimum_required(VERSION 3.25)
# LLVM's package file needs C.
project(weft VERSION 0.1.0 DESCRIPTION "Lazy tensors, fused and JIT-compiled" LANGUAGES C CXX)

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TOOLS "Build weft-opt" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PYTHON "Build the Python module; it needs nanobind" OFF)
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
# GCC mistakes the moves of inlined vectors for reads of their unused room.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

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

add_library(weft_internal_headers INTERFACE)
target_include_directories(weft_internal_headers INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_internal_headers INTERFACE fmt::fmt absl::inlined_vector absl::function_ref
  absl::cleanup)

file(GLOB_RECURSE weft_sources CONFIGURE_DEPENDS
     ir/*.cpp passes/*.cpp codegen/*.cpp runtime/*.cpp frontend/*.cpp)
list(FILTER weft_sources EXCLUDE REGEX "/frontend/python/[^/]*$")
add_library(weft_objects OBJECT ${weft_sources})
set_target_properties(weft_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(weft_objects PRIVATE -fno-semantic-interposition)
target_include_directories(weft_objects SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIR}
  ${ZIP_INCLUDE_DIR})
target_link_libraries(weft_objects
  PUBLIC weft_internal_headers ${weft_llvm} ${SLEEF_LIBRARY} Threads::Threads ${ZIP_LIBRARY} ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json)
target_link_options(weft_objects INTERFACE LINKER:--build-id,--gc-sections,--as-needed)

# For a shared library that has the objects in it. runtime/outlive_exit.cpp gives the reason for the wrapping.
function(weft_embed_in target)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:weft_objects>)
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
weft_embed_in(weft)
# A program that uses weft's internals links `weft_internals`, and never weft::weft as well.
if(WEFT_BUNDLE)
  set(weft_internals weft weft_internal_headers)
else()
  set(weft_internals weft_objects)
  set_target_properties(weft_objects PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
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
