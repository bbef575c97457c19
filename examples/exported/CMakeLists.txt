# A project of its own: cmake -B build -DMODEL=FOLDER -DCMAKE_PREFIX_PATH=WHERE_WEFT_IS_INSTALLED
cmake_minimum_required(VERSION 3.25)
project(run_model C)

set(MODEL "" CACHE PATH "The folder that weft-compile wrote")
add_subdirectory(${MODEL} model)
add_executable(run_model main.c)
target_link_libraries(run_model PRIVATE model)
