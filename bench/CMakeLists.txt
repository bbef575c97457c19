find_package(benchmark REQUIRED)

add_executable(weft_bench fused_vs_eager.cpp)
target_link_libraries(weft_bench PRIVATE weft::weft benchmark::benchmark)

add_executable(weft_overhead overhead.cpp)
target_link_libraries(weft_overhead PRIVATE weft::weft)

add_executable(weft_callers callers.cpp)
target_link_libraries(weft_callers PRIVATE weft::weft Threads::Threads)

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_executable(weft_limits limits.cpp machine.cpp)
target_link_libraries(weft_limits PRIVATE weft::weft OpenMP::OpenMP_CXX)
set_source_files_properties(machine.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")

if(TARGET weft_examples)
  add_executable(weft_models models.cpp)
  target_link_libraries(weft_models PRIVATE weft_examples)
  add_executable(weft_llama llama.cpp machine.cpp)
  target_link_libraries(weft_llama PRIVATE weft_examples OpenMP::OpenMP_CXX)
endif()
