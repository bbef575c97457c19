find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

# The tests share this, and have their own copy of weft.
add_library(weft_idx STATIC idx.cpp)
target_include_directories(weft_idx PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(weft_idx PRIVATE ZLIB::ZLIB fmt::fmt)

# What the programs are made of, for the benchmarks to share.
add_library(weft_examples STATIC command_line.cpp language/gpt2.cpp language/tokenizer.cpp vision/image.cpp)
target_link_libraries(weft_examples PUBLIC weft_idx weft::weft fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE CLI11::CLI11 ${PCRE2_LIBRARY} ${STB_LIBRARY})

add_executable(train_mlp train_mlp.cpp graph_summary.cpp)
add_executable(train_cnn train_cnn.cpp)
add_executable(gpt2 gpt2.cpp)
add_executable(classify classify.cpp)
foreach(program train_mlp train_cnn gpt2 classify)
  target_link_libraries(${program} PRIVATE weft_examples)
endforeach()
