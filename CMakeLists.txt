cmake_minimum_required(VERSION 3.25)
# LLVM's package file needs C.
project(weft VERSION 0.1.0 DESCRIPTION "Lazy tensors, fused and JIT-compiled" LANGUAGES C CXX)

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TOOLS "Build weft-opt" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PYTHON "Build the Python module; it needs nanobind" OFF)
# What scripts/gpu-bundle builds. LLVM is linked into the library, which the Python module then shares,
# and the module keeps to Python 3.12's stable ABI.
option(WEFT_BUNDLE "Build for a machine that has no LLVM" OFF)
mark_as_advanced(WEFT_BUNDLE)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
include(GNUInstallDirs)
include(cmake/ccache.cmake)

# Without contraction, the interpreter and constant folding round as generated kernels do.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# GCC mistakes the moves of inlined vectors for reads of their unused room.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(absl REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
# Debian's package file for libzip fails unless its command-line tools are installed too.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "weft needs LLVM 19 or newer but found ${LLVM_PACKAGE_VERSION}. "
                      "Install llvm-19-dev, or set LLVM_DIR.")
endif()

set(weft_llvm LLVM)
if(WEFT_BUNDLE)
  llvm_map_components_to_libnames(weft_llvm orcjit native debuginfodwarf)
  add_link_options(LINKER:--gc-sections,--as-needed,--exclude-libs=ALL,--strip-all)
endif()

file(GLOB_RECURSE weft_sources CONFIGURE_DEPENDS
     ir/*.cpp passes/*.cpp codegen/*.cpp runtime/*.cpp frontend/*.cpp)
list(FILTER weft_sources EXCLUDE REGEX "/frontend/python/[^/]*$")
# The library and the Python module are each linked from these.
add_library(weft_objects OBJECT ${weft_sources})
set_target_properties(weft_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(weft_objects PRIVATE -fno-semantic-interposition)
target_link_options(weft_objects INTERFACE LINKER:-Bsymbolic-functions,--build-id)
target_include_directories(weft_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
target_include_directories(weft_objects SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIR}
  ${ZIP_INCLUDE_DIR})
target_link_libraries(weft_objects
  PUBLIC ${weft_llvm} ${SLEEF_LIBRARY} fmt::fmt absl::inlined_vector absl::function_ref Threads::Threads
         ${ZIP_LIBRARY} ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json)

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(weft PRIVATE $<BUILD_INTERFACE:weft_objects>)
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
