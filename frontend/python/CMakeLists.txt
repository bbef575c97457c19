# Assembles the package in <build>/python/weft, where it can be imported without installing it.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/weft)
set(scripts ${PROJECT_SOURCE_DIR}/scripts)
file(MAKE_DIRECTORY ${package})
file(GLOB op_tables ../ops/*/table.txt ../composite/*/table.txt)
add_custom_command(OUTPUT bindings.inc ${package}/_core.pyi
  COMMAND ${Python_EXECUTABLE} -B ${scripts}/generate_bindings.py bindings.inc ${package}/_core.pyi
  DEPENDS ${scripts}/generate_bindings.py ${scripts}/op_table.py ${op_tables} table.txt
          core.pyi.in)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources} bindings.inc)
target_include_directories(_core SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
if(WEFT_BUNDLE)
  # nanobind would see to this by itself only with CMake 3.26 or newer.
  if(Python_VERSION VERSION_LESS 3.12)
    message(FATAL_ERROR "The bundle's module needs the headers of Python 3.12 or newer.")
  endif()
  target_compile_definitions(nanobind-static PUBLIC Py_LIMITED_API=0x030C0000)
  # With hidden symbols, the module would have its own copies of the library's inline variables.
  # nanobind's types stay hidden, and GCC warns of a visible class that holds one.
  set_target_properties(_core PROPERTIES SUFFIX .abi3.so CXX_VISIBILITY_PRESET default)
  target_compile_options(_core PRIVATE -Wno-attributes)
  target_link_libraries(_core PRIVATE ${weft_internals})
else()
  weft_embed_in(_core weft_objects)
  target_link_libraries(_core PRIVATE weft_internal_headers)
  weft_export_only(_core ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
# A RUNPATH would hide the interpreter's own libraries. conda's PyTorch needs its newer libstdc++, and
# could then not be imported after weft.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)
target_compile_definitions(_core PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

# A module that has moved would leave its link behind.
file(GLOB_RECURSE links ${package}/*.py)
foreach(link IN LISTS links)
  if(NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*.py weft/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${module} ${package}/${module} SYMBOLIC)
endforeach()

# pyproject.toml's entry point, by which torch.compile finds the back end.
set(metadata ${PROJECT_BINARY_DIR}/python/weft-${PROJECT_VERSION}.dist-info)
file(CONFIGURE OUTPUT ${metadata}/METADATA CONTENT "Name: weft\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${metadata}/entry_points.txt CONTENT "[torch_dynamo_backends]\nweft = weft.torch_backend:backend\n")

install(TARGETS _core DESTINATION weft COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_core.pyi DESTINATION weft COMPONENT python EXCLUDE_FROM_ALL)
