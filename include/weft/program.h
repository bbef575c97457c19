// Whole programs: loaded from PyTorch's `.pt2` archives or captured from a function, and exported
// to run with no compiler. These are weft's own additions to libtorch's API; see docs/programs.md.
#pragma once
#include <filesystem>
#include <functional>
#include <memory>

#include "weft/ordered_dict.h"
#include "weft/tensor.h"

namespace weft::detail {
struct ProgramBody;
}

#pragma GCC visibility push(default)
namespace weft {

struct ExportOptions {
  /// `x86-64-v2`, `x86-64-v3`, `x86-64-v4` or `aarch64`; by default, the best that this machine
  /// runs.
  std::string target;
  /// What its C names start with.
  std::string name = "model";
};

/// A shared handle. A call records ops, as a function of your own would.
class TensorProgram {
 public:
  explicit TensorProgram(std::shared_ptr<detail::ProgramBody> body) : body_(std::move(body)) {}

  /// Inputs and outputs are flat, in the order of their nesting. Throws if an input's dtype or
  /// shape does not fit.
  std::vector<Tensor> operator()(TensorList inputs) const;
  template <std::same_as<Tensor>... More>
  std::vector<Tensor> operator()(const Tensor& first, const Tensor& second,
                                 const More&... more) const {
    return (*this)({first, second, more...});
  }
  /// By the names of `input_names`.
  std::vector<Tensor> with_named(const TensorMap& inputs) const;

  std::vector<std::string> input_names() const;
  /// A line for each input, with its dtype and shape.
  std::string signature() const;

  /// The list has a tensor with two names once.
  TensorMap named_parameters() const;
  std::vector<Tensor> parameters() const;
  TensorMap state_dict() const;
  /// It needs every name, and changes nothing if it throws.
  void load_state_dict(const TensorMap& state) const;
  /// Each tensor keeps its identity.
  const TensorProgram& to(Device device) const;

  /// Compiles it, with its weights as they are now, into a folder for `weft::runtime`.
  void export_to(const std::filesystem::path& folder, const ExportOptions& options = {}) const;

  const detail::ProgramBody& body() const { return *body_; }

 private:
  std::shared_ptr<detail::ProgramBody> body_;
};

/// A `.pt2` archive of `torch.export.save`, or a folder of `export_to`. It is on the CPU.
TensorProgram load_program(const std::filesystem::path& path);

/// A dim of an input that may differ from call to call. Those of one name are equal.
struct DynamicDim {
  size_t input = 0;
  int64_t dim = 0;
  std::string name;
  int64_t min = 1;
  int64_t max = INT64_MAX;
};

struct CaptureOptions {
  std::vector<DynamicDim> dynamic_dims;
  /// Names for tensors that the function uses, such as a module's `state_dict()`.
  TensorMap names;
  /// By default they are `0`, `1` and so on.
  std::vector<std::string> input_names;
};

/// Records what `function` does with tensors like `examples`, and runs nothing. It is called once,
/// or for dynamic dims several times. A tensor that it writes, as a training step does, is shared
/// with the result; any other is kept as it is now. Reading a value throws.
TensorProgram capture(const std::function<std::vector<Tensor>(TensorList)>& function,
                      TensorList examples, const CaptureOptions& options = {});

struct BenchmarkResult {
  /// For one call, once it is compiled: the median time, and the launches.
  double fused_seconds = 0, eager_seconds = 0;
  int64_t fused_launches = 0, eager_launches = 0;

  double speedup() const { return eager_seconds / fused_seconds; }
};
std::ostream& operator<<(std::ostream& out, const BenchmarkResult& result);

/// Times the function, and evaluating what it gives, fused and one op at a time. Each takes about
/// `seconds`, after a warm-up as long.
BenchmarkResult benchmark(const std::function<std::vector<Tensor>()>& function,
                          double seconds = 0.25);
template <std::invocable Function>
  requires std::same_as<std::invoke_result_t<Function>, Tensor>
BenchmarkResult benchmark(const Function& function, double seconds = 0.25) {
  return benchmark([&] { return std::vector{function()}; }, seconds);
}

}  // namespace weft
#pragma GCC visibility pop
