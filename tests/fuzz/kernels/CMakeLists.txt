# The bundle's library has an LLVM of its own, to which no target can be added.
if(WEFT_BUNDLE)
  return()
endif()

find_package(CLI11 REQUIRED)
add_executable(weft_fuzz_kernels main.cpp compare.cpp random_case.cpp targets.cpp ../../support/guard_pages.cpp)
target_include_directories(weft_fuzz_kernels SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_fuzz_kernels PRIVATE weft_core weft_internal_headers weft_all_targets CLI11::CLI11)
# CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(weft_exported_cases exported_cases.cpp compare.cpp random_case.cpp)
target_link_libraries(weft_exported_cases PRIVATE ${weft_internals} weft_all_targets)

function(add_fuzz_test target seed kernels)
  add_test(NAME RandomKernels.${target}
    COMMAND weft_fuzz_kernels --target ${target} --seed ${seed} --kernels ${kernels})
  set_tests_properties(RandomKernels.${target} PROPERTIES TIMEOUT 900)
endfunction()

add_fuzz_test(host 0 1000)
add_fuzz_test(sse4 1000000 150)
add_fuzz_test(avx 2000000 150)
add_fuzz_test(avx2 3000000 300)
add_fuzz_test(avx512 4000000 300)
add_fuzz_test(neon 5000000 300)
if(CUDA_HEADERS)
  add_fuzz_test(nvrtc 6000000 100)
endif()
