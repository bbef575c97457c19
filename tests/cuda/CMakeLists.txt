# The tests that need the CUDA toolkit, but no GPU.
target_sources(weft_tests PRIVATE toolkit/declarations_test.cpp toolkit/nvrtc_test.cpp)
target_include_directories(weft_tests SYSTEM PRIVATE ${CUDA_HEADERS})
find_program(NVCC nvcc HINTS ${CUDA_HEADERS}/../bin REQUIRED)
set_source_files_properties(toolkit/nvrtc_test.cpp TARGET_DIRECTORY weft_tests PROPERTIES
  COMPILE_DEFINITIONS WEFT_NVCC="${NVCC}")

# One library answers to all the names. A test finds it through LD_LIBRARY_PATH.
file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
add_library(weft_stand_in SHARED ${sources} ${PROJECT_SOURCE_DIR}/ir/half.cpp)
set_target_properties(weft_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(weft_stand_in PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(weft_stand_in SYSTEM PRIVATE ${CUDA_HEADERS})
target_link_libraries(weft_stand_in PRIVATE fmt::fmt ${CMAKE_DL_LIBS} -Wl,--no-as-needed m)
# It switches stacks and checks addresses by itself, which a sanitizer cannot follow.
target_compile_options(weft_stand_in PRIVATE -fno-sanitize=all)
find_program(STAND_IN_COMPILER g++ REQUIRED)
target_compile_definitions(weft_stand_in PRIVATE WEFT_HOST_COMPILER="${STAND_IN_COMPILER}"
  WEFT_INTRINSICS="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/intrinsics.inc")
foreach(name libnvrtc.so.13 libcublasLt.so.13 libcublas.so.13 libcudnn.so.9 libcusolver.so.12 libcufft.so.12
    libnccl.so.2)
  file(CREATE_LINK libcuda.so.1 ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()

function(add_stand_in_test name environment)
  add_test(NAME StandIn.${name} COMMAND ${ARGN})
  set_tests_properties(StandIn.${name} PROPERTIES TIMEOUT 900 FAIL_REGULAR_EXPRESSION SKIPPED
    ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR};WEFT_CACHE_DIR=none;${environment}")
endfunction()

add_stand_in_test(Itself "" weft_tests --gtest_filter=StandIn.*)
file(STRINGS suites.txt suites REGEX "^[^#]")
set_directory_properties(PROPERTIES CMAKE_CONFIGURE_DEPENDS suites.txt)
foreach(row IN LISTS suites)
  separate_arguments(row)
  list(POP_FRONT row name device seeds filter)
  add_stand_in_test(${name} "WEFT_TEST_DEVICE=${device};WEFT_TEST_SEEDS=0:${seeds}"
    weft_tests --gtest_filter=${filter})
endforeach()

add_stand_in_test(WithoutCudnn WEFT_CONVOLUTION=direct weft_tests --gtest_filter=CudaRoutines.Conv*)
add_stand_in_test(OtherSchedules
  "WEFT_CUDA_TUNING=threads=128,pack_bytes=32,lanes=2,enough_threads=4096,members=1024,steps_per_member=1"
  weft_tests --gtest_filter=CudaKernels.*:-*Scatters*:*Sorts*:*Matmul*)

# As where the toolkit is only under $CUDA_HOME: the loader then knows nothing of it.
add_test(NAME Nvrtc.NeedsOnlyCudaHome
  COMMAND ld.so --inhibit-cache $<TARGET_FILE:weft_tests> --gtest_filter=Ptx.Never*)
set_tests_properties(Nvrtc.NeedsOnlyCudaHome PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=;CUDA_HOME=${CUDA_HEADERS}/..;WEFT_CACHE_DIR=none")

if(TARGET _core)
  set(python "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR};PYTHONDONTWRITEBYTECODE=1")
  add_stand_in_test(Python "${python}"
    ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_devices.py)
  add_stand_in_test(Nccl "${python}" ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider
    ${PROJECT_SOURCE_DIR}/tests/distributed/test_gpus.py)
  add_stand_in_test(Conformance "${python}" ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/conformance/opinfo.py
    --module weft_on_cuda --section core,nn,linalg --dtype float32 --max-samples 2)
endif()
