// Mixed precision: products and convolutions in 16 bits, and what needs more in float32.
#pragma once
#include <map>

#include "weft/optim.h"

#pragma GCC visibility push(default)
namespace weft {

/// The calling thread's settings for each kind of device. At first it is off, with bfloat16 for the
/// CPU and float16 for a GPU.
namespace autocast {

bool is_autocast_enabled(DeviceType device);
void set_autocast_enabled(DeviceType device, bool enabled);
ScalarType get_autocast_dtype(DeviceType device);
void set_autocast_dtype(DeviceType device, ScalarType dtype);

}  // namespace autocast

namespace amp {

/// Sets those for a scope.
class AutocastGuard {
 public:
  explicit AutocastGuard(DeviceType device, std::optional<ScalarType> dtype = {},
                         bool enabled = true)
      : device_(device) {
    autocast::set_autocast_dtype(device, dtype.value_or(dtype_));
    autocast::set_autocast_enabled(device, enabled);
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): that dtype was accepted before
  ~AutocastGuard() {
    autocast::set_autocast_dtype(device_, dtype_);
    autocast::set_autocast_enabled(device_, was_enabled_);
  }
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;

 private:
  DeviceType device_;
  ScalarType dtype_ = autocast::get_autocast_dtype(device_);
  bool was_enabled_ = autocast::is_autocast_enabled(device_);
};

struct GradScalerState {
  double scale = 65536, growth_factor = 2, backoff_factor = 0.5;
  int64_t growth_interval = 2000;
  int64_t growth_tracker = 0;  ///< Steps with finite gradients since the scale last changed.
};

/// Scales a loss up, so that small float16 gradients do not vanish, and finds the largest scale at
/// which none overflows. A step whose gradients did is skipped.
class GradScaler {
 public:
  explicit GradScaler(const GradScalerState& state = {});

  Tensor scale(const Tensor& loss) const;
  /// Divides the gradients by the scale ahead of the step, as for clipping them.
  void unscale_(const optim::Optimizer& optimizer);
  /// Gives whether it took the step.
  bool step(optim::Optimizer& optimizer);
  /// Call after the steps of all the optimisers.
  void update(std::optional<double> new_scale = {});

  /// For an optimiser of any kind, which `key` stands for. `may_step` unscales, unless that is
  /// done.
  void unscale_(const void* key, TensorList parameters);
  bool may_step(const void* key, TensorList parameters);

  double get_scale() const { return state_.scale; }
  const GradScalerState& state() const { return state_; }
  void set_state(const GradScalerState& state);

 private:
  struct Progress {
    std::vector<Tensor> are_finite;
    bool has_stepped = false;

    bool is_finite() const;
  };

  GradScalerState state_;
  std::map<const void*, Progress> progress_;
};

}  // namespace amp
}  // namespace weft
#pragma GCC visibility pop
