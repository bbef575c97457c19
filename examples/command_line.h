// The examples' arguments, by CLI11, which only this pair of files has to compile.
#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weft/device.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace examples {

/// A value that a variable has beforehand is its option's default.
class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& description);
  ~CommandLine();
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  void required(const std::string& name, std::string& value, const std::string& help);
  void option(const std::string& name, std::string& value, const std::string& help);
  void option(const std::string& name, int64_t& value, int64_t least, const std::string& help);
  void option(const std::string& name, double& value, const std::string& help);
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  void device(weft::Device& value);

  /// Gives the exit status: 2 for bad arguments, and 1 if `work` throws.
  int run(int argc, char** argv, const std::function<void()>& work) noexcept;

 private:
  std::unique_ptr<CLI::App> app_;
};

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace examples
