// Taking leaves' gradients as a backward pass finishes each, which is how they are sent to other
// ranks while it goes on.
#pragma once
#include <map>
#include <memory>

#include "weft/tensor.h"

namespace weft {

class GradientSink {
 public:
  /// With how many gradients each may get. A table whose gradient is sparse has one for each use.
  using Leaves = std::map<const detail::TensorImpl*, int>;

  /// One backward pass's dealings with a sink.
  class Pass {
   public:
    virtual ~Pass() = default;
    /// Gives whether the leaf is one of its own. That one's `grad()` is then left to `finish`.
    virtual bool take(const detail::TensorImpl& leaf, const Tensor& gradient) = 0;
    /// Gives leaves, and the `grad()` that each should have from now on.
    virtual std::vector<std::pair<Tensor, Tensor>> finish() = 0;
  };

  virtual ~GradientSink() = default;
  /// Null if it has no part in a pass that reaches those leaves.
  virtual std::unique_ptr<Pass> begin(const GradientSink::Leaves& leaves) = 0;
};

/// It is asked at each `backward()`, on any thread, for as long as it lives.
void add_gradient_sink(std::weak_ptr<GradientSink> sink);

/// The passes of all the sinks that have a part.
std::vector<std::unique_ptr<GradientSink::Pass>> begin_gradient_sinks(
    const std::function<GradientSink::Leaves()>& leaves);

}  // namespace weft
