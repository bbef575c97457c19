# One program exports two others. A fourth links those with weft::runtime alone, and runs them.
add_executable(weft_compile_sample compile_sample.cpp)
target_link_libraries(weft_compile_sample PRIVATE weft::weft)
target_compile_options(weft_compile_sample PRIVATE -O0)
set(exported sample/model.o sample/sample.h training/model.o training/training.h)
add_custom_command(OUTPUT ${exported} COMMAND weft_compile_sample sample training DEPENDS weft_compile_sample)

add_executable(weft_standalone_tests run_sample.cpp ${exported})
target_link_libraries(weft_standalone_tests PRIVATE weft::runtime GTest::gmock GTest::gtest_main)
target_include_directories(weft_standalone_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(weft_standalone_tests PRIVATE WEFT_FOLDERS="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(weft_standalone_tests PRIVATE -O0)
gtest_discover_tests(weft_standalone_tests DISCOVERY_MODE PRE_TEST)

add_test(NAME Standalone.TheLibraryHasNoLlvm COMMAND ${CMAKE_NM} --demangle $<TARGET_FILE:weft_runtime>)
set_tests_properties(Standalone.TheLibraryHasNoLlvm PROPERTIES
  PASS_REGULAR_EXPRESSION "weft::Executable::run" FAIL_REGULAR_EXPRESSION "llvm::|LLVM")

# With the include path that a layer has, a header of one above it is not found.
function(add_layer_test layer header)
  add_test(NAME Layers.${layer}_CannotInclude_${header}
    COMMAND ${CMAKE_CXX_COMPILER} "-I$<JOIN:$<TARGET_PROPERTY:weft_${layer},INCLUDE_DIRECTORIES>,;-I>"
            -include support/ref.h -include ${header} -x c++ -M /dev/null
    COMMAND_EXPAND_LISTS)
  set_tests_properties(Layers.${layer}_CannotInclude_${header} PROPERTIES
    PASS_REGULAR_EXPRESSION "${header}(: No such file|' file not found)")
endfunction()
add_layer_test(ir passes/pipeline.h)
add_layer_test(device passes/pipeline.h)
add_layer_test(device codegen/cpu/compiler.h)
add_layer_test(device runtime/plan/plan.h)
add_layer_test(lazy frontend/tensor/variable.h)
