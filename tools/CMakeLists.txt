find_package(CLI11 REQUIRED)

# The tests share these. They use the library's internals, so weft-opt belongs with its own build of it.
add_library(weft_opt_parts STATIC graph_file.cpp run_graph.cpp)
target_include_directories(weft_opt_parts PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_opt_parts PUBLIC weft::weft fmt::fmt absl::inlined_vector)

add_executable(weft-opt weft_opt.cpp)
target_link_libraries(weft-opt PRIVATE weft_opt_parts CLI11::CLI11)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE to_library)
set_target_properties(weft-opt PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")
# Someone who built only the library can still install that.
install(TARGETS weft-opt OPTIONAL)
