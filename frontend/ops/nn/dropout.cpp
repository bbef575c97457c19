#include "frontend/ops/nn/dropout.h"

#include "frontend/ops/broadcast.h"
#include "frontend/ops/creation/random_field.h"
#include "frontend/ops/nn/generated/definitions.h"

namespace weft {
namespace {

Tensor drop(const Tensor& x, IntArrayRef mask_sizes, double p, bool train) {
  check_dropout_probability(p);
  if (!train || p == 0 || x.numel() == 0) return x;
  require_floats(x);
  return apply_dropout(x, RandomField(mask_sizes, std::nullopt).whole(kFloat32), p);
}

}  // namespace

void check_dropout_probability(double p) {
  WEFT_CHECK_AS(ValueError, p >= 0 && p <= 1, "the probability is {}, but must be between 0 and 1",
                p);
}

Tensor apply_dropout(const Tensor& x, const Variable& draws, double p) {
  const Variable stays = (draws.scalar(p) <= draws).expand(x.sizes());
  Broadcast call({x});
  const Variable value = call(x);
  return call.finish(value * choose(stays, value.scalar(1 / (1 - p)), value.constant(0)));
}

Tensor NnOps::dropout(const Tensor& self, double p, bool train) {
  return drop(self, self.sizes(), p, train);
}

Tensor NnOps::feature_dropout(const Tensor& self, double p, bool train) {
  WEFT_CHECK(self.dim() >= 2, "shape {} must start with a batch and channels", self.sizes());
  Dims sizes(self.dim(), 1);
  std::copy_n(self.sizes().begin(), 2, sizes.begin());
  return drop(self, sizes, p, train);
}

}  // namespace weft
