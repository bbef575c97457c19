find_package(ZLIB REQUIRED)

add_library(weft_idx STATIC idx.cpp)
target_include_directories(weft_idx PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_idx PUBLIC weft::weft PRIVATE ZLIB::ZLIB fmt::fmt)

add_executable(train_mlp train_mlp.cpp graph_summary.cpp)
target_link_libraries(train_mlp PRIVATE weft_idx fmt::fmt)
