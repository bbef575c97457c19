#pragma once
#include <optional>
#include <string>
#include <vector>

#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

/// Whether ops on the calling thread are recorded for differentiation.
struct GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

/// Sets `GradMode` for a scope.
class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : previous_(GradMode::is_enabled()) {
    GradMode::set_enabled(enabled);
  }
  ~AutoGradMode() { GradMode::set_enabled(previous_); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;

 private:
  bool previous_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

/// The same as `NoGradGuard`: weft has no version counters to leave out.
struct InferenceMode : AutoGradMode {
  explicit InferenceMode(bool enabled = true) : AutoGradMode(!enabled) {}
};

namespace autograd {

using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = variable_list;

/// The op that computed a tensor.
class Node {
 public:
  explicit Node(std::string name) : name_(std::move(name)) {}
  /// Such as `MulBackward0`.
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// `Tensor::backward`, from several outputs at once.
void backward(const variable_list& outputs, const variable_list& grad_outputs = {},
              std::optional<bool> retain_graph = {}, bool create_graph = false,
              const variable_list& inputs = {});

/// The gradients of `outputs`, weighted by `grad_outputs`, with respect to `inputs`. No `grad()`
/// changes. With `allow_unused`, an input that no output depends on gets an undefined tensor. With
/// `is_grads_batched`, each of `grad_outputs` has one more dim in front, and so has each result.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& grad_outputs = {},
                         std::optional<bool> retain_graph = {}, bool create_graph = false,
                         bool allow_unused = false, bool is_grads_batched = false);

/// While it is on, on every thread, the op that first makes a NaN throws, forward or backward, and
/// names its source line. Each op is then computed by itself.
struct AnomalyMode {
  static bool is_enabled();
  static bool should_check_nan();
  static void set_enabled(bool enabled, bool check_nan = true);
};

/// Turns `AnomalyMode` on for a scope.
class DetectAnomalyGuard {
 public:
  explicit DetectAnomalyGuard(bool check_nan = true) { AnomalyMode::set_enabled(true, check_nan); }
  ~DetectAnomalyGuard() { AnomalyMode::set_enabled(was_enabled_, checked_nan_); }
  DetectAnomalyGuard(const DetectAnomalyGuard&) = delete;
  DetectAnomalyGuard& operator=(const DetectAnomalyGuard&) = delete;

 private:
  bool was_enabled_ = AnomalyMode::is_enabled(), checked_nan_ = AnomalyMode::should_check_nan();
};

}  // namespace autograd
}  // namespace weft
#pragma GCC visibility pop
