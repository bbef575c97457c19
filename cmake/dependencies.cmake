find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(absl REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(KISSFFT_INCLUDE_DIR kissfft.hh PATH_SUFFIXES kissfft REQUIRED)
if(WEFT_RUNTIME_ONLY)
  return()
endif()

find_package(ZLIB REQUIRED)
# Debian's package file for libzip fails unless its command-line tools are installed too.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "weft needs LLVM 19 or newer but found ${LLVM_PACKAGE_VERSION}. "
                      "Install llvm-19-dev, or set LLVM_DIR.")
endif()
# Static, so that weft's LLVM shares no options, error handlers or symbols with one that the host has.
llvm_map_components_to_libnames(weft_llvm orcjit runtimedyld nativecodegen debuginfodwarf)
