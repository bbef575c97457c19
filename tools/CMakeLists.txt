find_package(CLI11 REQUIRED)

# The tests share these.
add_library(weft_opt_parts OBJECT graph_file.cpp run_graph.cpp)
target_link_libraries(weft_opt_parts PRIVATE weft_internal_headers)

function(weft_tool name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} ${weft_internals} CLI11::CLI11)
  # CLI11 is slow to optimise, and runs once.
  target_compile_options(${name} PRIVATE -O0)
  # Someone who built only the library can still install that.
  install(TARGETS ${name} OPTIONAL)
endfunction()
weft_tool(weft-opt weft_opt.cpp weft_opt_parts)

# The bundle's library has an LLVM of its own, to which no target can be added.
if(WEFT_BUNDLE)
  return()
endif()
llvm_map_components_to_libnames(other_targets x86codegen x86desc x86info aarch64codegen aarch64desc aarch64info)
add_library(weft_all_targets OBJECT all_targets.cpp)
target_include_directories(weft_all_targets SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_all_targets PUBLIC ${other_targets} PRIVATE weft_internal_headers)
weft_tool(weft-compile weft_compile.cpp weft_all_targets)
weft_tool(weft-run weft_run.cpp)
