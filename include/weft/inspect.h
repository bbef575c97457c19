// Seeing what the compiler did, and why. docs/inspecting.md shows these at work.
#pragma once
#include <filesystem>
#include <memory>
#include <string>

#include "weft/tensor.h"

namespace weft {
struct Origin;
class Profile;
}  // namespace weft

#pragma GCC visibility push(default)
namespace weft {

/// Has ops note the file and line that called them, on every thread, as `WEFT_SOURCE_LINES=1` does.
/// A C++ program needs debug information for that. It slows recording by some microseconds an op.
void set_source_lines(bool enabled);

/// Names the value that a tensor and its views have now.
void set_name(const Tensor& tensor, const std::string& name);

/// While it lives, this thread's ops are in the named scope, within any that is open.
class NameScope {
 public:
  explicit NameScope(const std::string& name);
  ~NameScope();
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;

 private:
  const Origin* outer_;
};

/// The kernels that would compute the tensors: what each fuses and moves, and why it is apart from
/// those that it reads. It runs nothing. The wording may change between releases.
std::string explain(TensorList tensors);

/// Writes the same as one page with a picture, which needs Graphviz. The tensors share a device.
void write_report(TensorList tensors, const std::filesystem::path& path);

/// Times the work of every thread, from its construction until it is stopped. Work that is still
/// pending then is not seen. On a GPU, it waits for each kernel.
class Profiler {
 public:
  Profiler();
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void stop();
  /// Each kernel's calls, time and rates, after the time of recording, passes and compiling.
  std::string table() const;
  /// In Chrome's format, which Perfetto opens. It has the first million events.
  void write_trace(const std::filesystem::path& path) const;

 private:
  std::unique_ptr<Profile> profile_;
};

}  // namespace weft
#pragma GCC visibility pop
