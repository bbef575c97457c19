# Jobs of several processes. They need Open MPI, which weft itself does not.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(WARNING "There is no MPI, so distributed training is built but not tested.")
  return()
endif()

add_executable(weft_mpi_tests host_program.cpp)
target_link_libraries(weft_mpi_tests PRIVATE weft::weft weft_internal_headers MPI::MPI_CXX GTest::gmock)
target_compile_options(weft_mpi_tests PRIVATE -O0)
add_test(NAME Distributed.InAProgramThatStartsMpi
  COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe -n 3 $<TARGET_FILE:weft_mpi_tests>)
set_tests_properties(Distributed.InAProgramThatStartsMpi PROPERTIES TIMEOUT 300 ENVIRONMENT WEFT_CACHE_DIR=none)

if(TARGET _core)
  add_test(NAME Distributed.Jobs COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR}/test_jobs.py)
  set_tests_properties(Distributed.Jobs PROPERTIES RUN_SERIAL ON
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1")
endif()
