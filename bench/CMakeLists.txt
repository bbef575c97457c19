find_package(benchmark REQUIRED)

add_executable(weft_bench fused_vs_eager.cpp)
target_link_libraries(weft_bench PRIVATE weft::weft benchmark::benchmark)
