#pragma once
#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>

#include "support/check.h"

namespace weft {

/// `declare` adds the options, and `serve` gives the exit status. That is 2 for bad arguments, and
/// 1 for an error.
int run_command(int argc, char** argv, const char* name, const char* description,
                const auto& declare, const auto& serve) noexcept try {
  CLI::App app(description, name);
  declare(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const int status = serve();
  WEFT_CHECK(std::cout.flush(), "{}: cannot write its output", name);
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace weft
