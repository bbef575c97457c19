find_package(CLI11 REQUIRED)

# The tests share these.
add_library(weft_opt_parts OBJECT graph_file.cpp run_graph.cpp)
target_link_libraries(weft_opt_parts PRIVATE weft_internal_headers)

add_executable(weft-opt weft_opt.cpp)
target_link_libraries(weft-opt PRIVATE weft_opt_parts ${weft_internals} CLI11::CLI11)
# Someone who built only the library can still install that.
install(TARGETS weft-opt OPTIONAL)
