find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "/(cuda/toolkit|distributed|embedding)/[^/]*$")
add_executable(weft_tests ${test_sources} conformance/tour_basics.cpp conformance/tour.cpp property/random_program.cpp)
target_include_directories(weft_tests SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_tests PRIVATE
  weft_idx weft_opt_parts ${weft_internals} GTest::gmock ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
if(WEFT_BUNDLE)
  set_source_files_properties(codegen/llvm_errors_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
# The time goes into the library and its kernels, so the tests are compiled quickly instead.
target_compile_options(weft_tests PRIVATE -O0)
set_source_files_properties(codegen/other_targets_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_LLC="${LLVM_TOOLS_BINARY_DIR}/llc")
set_source_files_properties(codegen/listings_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
set_source_files_properties(tools/weft_opt_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/sample.weft")
set_source_files_properties(frontend/stored_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored")
# Those that need a GPU are run by cuda/CMakeLists.txt.
gtest_discover_tests(weft_tests DISCOVERY_MODE PRE_TEST TEST_FILTER -GuardPages.*:CudaDevice.*:CudaKernels.*:CudaRoutines.*:CudaStreams.*:StandIn.*
  PROPERTIES TIMEOUT 900)

# Most kernels of the tests never get hot, so the optimising tier has a run of its own.
add_test(NAME Optimized.KernelsAndRandomPrograms
  COMMAND weft_tests --gtest_filter=Kernels.*:VectorMath.*:RandomPrograms.*)
set_tests_properties(Optimized.KernelsAndRandomPrograms PROPERTIES ENVIRONMENT WEFT_OPTIMIZE=always)

add_test(NAME OpByOp.RandomProgramsAndRecovery COMMAND weft_tests
  --gtest_filter=RandomPrograms.*:RandomNetworks.Match*:Recovery.*:Autograd.*:Convolution.*:Quantized.P*:Linalg.ARoutine*:-*AsItsEpilogue)
set_tests_properties(OpByOp.RandomProgramsAndRecovery PROPERTIES ENVIRONMENT "WEFT_COMPILE=never;WEFT_TEST_GUARD=end")

# The host runs the schedules of NEON and AVX2 too, and the tiles of AVX-512.
set(tiled Matmul.*:ChannelsLast.*:Attention.*:KeptWeights.Change*:Quantized.*)
add_test(NAME VectorsOf64Bytes.Routines COMMAND weft_tests --gtest_filter=${tiled})
set_tests_properties(VectorsOf64Bytes.Routines PROPERTIES ENVIRONMENT WEFT_TEST_VECTOR_BYTES=64)
foreach(bytes 16 32)
  add_test(NAME VectorsOf${bytes}Bytes.KernelsAndRandomPrograms COMMAND weft_tests
    --gtest_filter=Kernels.*:${tiled}:RandomPrograms.Large*:RandomPrograms.Changing*:RandomNetworks.Match*)
  set_tests_properties(VectorsOf${bytes}Bytes.KernelsAndRandomPrograms PROPERTIES
    ENVIRONMENT WEFT_TEST_VECTOR_BYTES=${bytes})
endforeach()

# Each buffer starts or ends at a page that faults.
foreach(side start end)
  add_test(NAME GuardPageAt_${side}.KernelsAndRandomPrograms COMMAND weft_tests
    --gtest_filter=GuardPages.*:Kernels.*:${tiled}:Convolution.*:RandomPrograms.*:RandomNetworks.Match*)
  set_tests_properties(GuardPageAt_${side}.KernelsAndRandomPrograms PROPERTIES ENVIRONMENT WEFT_TEST_GUARD=${side})
endforeach()

# These use the library as a host does: the shared object, and its public headers.
file(GLOB embedding_sources CONFIGURE_DEPENDS embedding/*.cpp)
add_executable(weft_embedding_tests ${embedding_sources})
target_include_directories(weft_embedding_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_embedding_tests PRIVATE weft::weft GTest::gmock Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(weft_embedding_tests PRIVATE -O0)
target_compile_definitions(weft_embedding_tests PRIVATE WEFT_OTHER_LLVM="$<TARGET_FILE:LLVM>")
set_source_files_properties(embedding/source_lines_test.cpp PROPERTIES COMPILE_OPTIONS "-g;-O1")
gtest_discover_tests(weft_embedding_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 1800 LABELS embedding)

add_test(NAME Example.TrainsToAtLeast85Percent COMMAND train_mlp)
set_tests_properties(Example.TrainsToAtLeast85Percent PROPERTIES
  PASS_REGULAR_EXPRESSION "Test accuracy: (8[5-9]|9[0-9])\\." RUN_SERIAL ON)

add_test(NAME Example.SolvesTheHeatEquation COMMAND heat_equation)
set_tests_properties(Example.SolvesTheHeatEquation PROPERTIES PASS_REGULAR_EXPRESSION "exact solution: 0\\.00")

# scripts/fuzz links these. They are compiled here so that they keep compiling.
add_library(weft_fuzz_targets OBJECT fuzz/load_fuzzer.cpp fuzz/program_fuzzer.cpp fuzz/text_fuzzer.cpp)
target_link_libraries(weft_fuzz_targets PRIVATE weft_internal_headers)

# python/test_port.py builds these against libtorch too.
foreach(name port corners layers modules)
  add_executable(weft_${name} package/${name}.cpp)
  target_link_libraries(weft_${name} PRIVATE weft::torch)
  target_compile_options(weft_${name} PRIVATE -O0)
endforeach()

add_test(NAME Package.InstallsAndIsFound
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check installed ${PROJECT_BINARY_DIR})
add_test(NAME Package.Deb COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check deb ${PROJECT_BINARY_DIR})
set_tests_properties(Package.InstallsAndIsFound Package.Deb PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")

if(TARGET weft_bench)
  add_test(NAME Benchmarks.Run COMMAND weft_bench --benchmark_filter=/64/ --benchmark_min_time=0.001)
  set_tests_properties(Benchmarks.Run PROPERTIES PASS_REGULAR_EXPRESSION "softmax/fused/64.*kernels=1")
endif()

if(TARGET _core)
  add_test(NAME Python.Module
    COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
  add_test(NAME Python.Conformance
    COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/conformance/run.py)
  set_tests_properties(Python.Module Python.Conformance PROPERTIES RUN_SERIAL ON
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1")
endif()

find_path(CUDA_HEADERS cublasLt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_HEADERS)
  add_subdirectory(cuda)
else()
  message(WARNING "There is no CUDA toolkit, so the CUDA back end is built but not tested.")
endif()

add_subdirectory(distributed)
add_subdirectory(fuzz/kernels)
add_subdirectory(standalone)

# No test reads or fills the user's kernel cache.
get_directory_property(tests TESTS)
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT WEFT_CACHE_DIR=none)
