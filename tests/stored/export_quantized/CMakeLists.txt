# Written by weft. Call add_subdirectory() on this folder, and link the target `model`.
if(NOT TARGET weft::runtime)
  find_package(weft REQUIRED)
endif()
add_library(model INTERFACE)
target_include_directories(model INTERFACE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(model INTERFACE ${CMAKE_CURRENT_LIST_DIR}/model.o weft::runtime)
