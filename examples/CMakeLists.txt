find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

# The tests share this, and have their own copy of weft.
add_library(weft_idx STATIC idx.cpp)
target_include_directories(weft_idx PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(weft_idx PRIVATE ZLIB::ZLIB fmt::fmt)

add_library(weft_command_line STATIC command_line.cpp)
target_link_libraries(weft_command_line PUBLIC weft_idx fmt::fmt PRIVATE CLI11::CLI11)
# CLI11 is slow to optimise, and runs once.
target_compile_options(weft_command_line PRIVATE -O0)

# scripts/demo builds train_mlp, so that has a library of only the layers that it uses. A program of your own
# links weft::weft.
add_library(weft_for_demo SHARED)
weft_embed_in(weft_for_demo weft_core)
weft_export_only(weft_for_demo ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_executable(train_mlp train_mlp.cpp graph_summary.cpp)
target_link_libraries(train_mlp PRIVATE weft_command_line weft_for_demo)

# What the other programs are made of, for the benchmarks to share.
file(GLOB parts CONFIGURE_DEPENDS language/*.cpp vision/*.cpp)
add_library(weft_examples STATIC ${parts})
target_link_libraries(weft_examples PUBLIC weft_command_line weft::weft nlohmann_json::nlohmann_json
  PRIVATE ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY} ${STB_LIBRARY})

foreach(program train_cnn gpt2 llama classify char_lstm autoencoder rank_sentences heat_equation)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE weft_examples)
endforeach()
