# The library, one target for each layer. A layer sees the public headers, its own, and those of the layers
# that it USES, so a wrong #include does not compile. Its include path is a folder of links to that end.

add_library(weft_basics INTERFACE)
target_include_directories(weft_basics INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(weft_basics INTERFACE fmt::fmt absl::inlined_vector absl::function_ref absl::cleanup)

# weft_layer(name FOLDER folder [EXCEPT subfolder...] [USES target...]) makes the object library weft_name.
function(weft_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" FOLDER "EXCEPT;USES")
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(REMOVE_RECURSE ${view})
  file(MAKE_DIRECTORY ${view}/${layer_FOLDER})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${layer_FOLDER} ${layer_FOLDER}/*)
  list(REMOVE_ITEM entries ${layer_EXCEPT})
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer_FOLDER}/${entry} ${view}/${layer_FOLDER}/${entry} SYMBOLIC)
  endforeach()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_FOLDER}/*.cpp)
  foreach(subfolder IN LISTS layer_EXCEPT)
    file(GLOB_RECURSE others ${layer_FOLDER}/${subfolder}/*.cpp)
    list(REMOVE_ITEM sources ${others})
  endforeach()
  add_library(weft_${name} OBJECT ${sources})
  target_include_directories(weft_${name} PUBLIC ${view})
  target_link_libraries(weft_${name} PUBLIC weft_basics ${layer_USES})
  target_compile_options(weft_${name} PRIVATE -fno-semantic-interposition)
  set_target_properties(weft_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  if(NOT WEFT_BUNDLE)
    set_target_properties(weft_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    # A function then finds all its thread-local variables with one look-up.
    target_compile_options(weft_${name} PRIVATE -ftls-model=local-dynamic)
  endif()
  # CMake counts a precompiled header among the objects.
  set(weft_${name}_files "$<FILTER:$<TARGET_OBJECTS:weft_${name}>,INCLUDE,[.]o$>" PARENT_SCOPE)
  # Each file would otherwise parse the standard library again.
  if(name STREQUAL support)
    target_precompile_headers(weft_${name} PRIVATE ${weft_common_headers})
  else()
    target_precompile_headers(weft_${name} REUSE_FROM weft_support)
  endif()
endfunction()

set(weft_common_headers <algorithm> <array> <atomic> <chrono> <cmath> <complex> <filesystem> <functional> <map>
  <memory> <mutex> <numeric> <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector>
  <fmt/format.h> <absl/container/inlined_vector.h> <absl/functional/function_ref.h>)

weft_layer(support FOLDER support USES Threads::Threads ${CMAKE_DL_LIBS})
weft_layer(ir FOLDER ir USES weft_support nlohmann_json::nlohmann_json)
weft_layer(device FOLDER runtime/device USES weft_ir)
target_include_directories(weft_device SYSTEM PRIVATE ${KISSFFT_INCLUDE_DIR})
# Otherwise each complex product checks for a NaN, to see whether it should be an infinity.
set_source_files_properties(runtime/device/cpu/routines/fft.cpp PROPERTIES
  COMPILE_OPTIONS -fcx-limited-range SKIP_PRECOMPILE_HEADERS ON)

# What runs a compiled program: no passes, no code generator and no LLVM. Kernels call SLEEF.
add_library(weft_runtime STATIC ${weft_support_files} ${weft_ir_files} ${weft_device_files})
add_library(weft::runtime ALIAS weft_runtime)
set_target_properties(weft_runtime PROPERTIES EXPORT_NAME runtime)
target_compile_features(weft_runtime PUBLIC cxx_std_20)
target_link_libraries(weft_runtime INTERFACE $<BUILD_INTERFACE:weft_device> $<BUILD_INTERFACE:${SLEEF_LIBRARY}>
  "$<INSTALL_INTERFACE:fmt;sleef;stdc++;m;pthread;dl>")
target_include_directories(weft_runtime INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(WEFT_RUNTIME_ONLY)
  return()
endif()

weft_layer(passes FOLDER passes USES weft_ir)
weft_layer(codegen FOLDER codegen USES weft_passes ${weft_llvm} ${SLEEF_LIBRARY})
weft_layer(lazy FOLDER runtime EXCEPT device USES weft_device weft_codegen)
weft_layer(tensors FOLDER frontend EXCEPT composite nn optim io data by_name programs distributed python USES weft_lazy)
weft_layer(composite FOLDER frontend/composite USES weft_tensors)
weft_layer(by_name FOLDER frontend/by_name USES weft_composite)
weft_layer(nn FOLDER frontend/nn USES weft_composite)
weft_layer(optim FOLDER frontend/optim USES weft_nn)
weft_layer(io FOLDER frontend/io USES weft_optim ${ZIP_LIBRARY})
weft_layer(data FOLDER frontend/data USES weft_io ZLIB::ZLIB)
weft_layer(programs FOLDER frontend/programs USES weft_io weft_by_name)
weft_layer(distributed FOLDER frontend/distributed USES weft_io)
target_include_directories(weft_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_include_directories(weft_lazy SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_include_directories(weft_io SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})

# weft_layer_set(name layer...) makes a target that links those layers' objects into what links it.
function(weft_layer_set name)
  add_library(${name} INTERFACE)
  foreach(layer IN LISTS ARGN)
    target_link_libraries(${name} INTERFACE weft_${layer} ${weft_${layer}_files})
  endforeach()
  target_link_options(${name} INTERFACE LINKER:--build-id,--gc-sections,--as-needed)
endfunction()

set(weft_core_layers support ir passes codegen device lazy tensors)
weft_layer_set(weft_core ${weft_core_layers})
weft_layer_set(weft_objects ${weft_core_layers} composite by_name nn optim io data programs distributed)
