// The rules of the other optimisers. Each asks its shell for options and state by PyTorch's names.
#pragma once
#include <functional>

#include "frontend/optim/rules.h"

namespace weft::nn {

/// One parameter's options and state, as either language keeps them.
class OptimizerStore {
 public:
  virtual ~OptimizerStore() = default;
  /// A flag is 0 or 1. The parts of a pair are `betas.0` and `betas.1`.
  virtual double option(const std::string& name) const = 0;
  /// If there is none yet, it keeps what `initial` gives.
  virtual Tensor state(const std::string& name, const std::function<Tensor()>& initial) = 0;
};

/// Applies the rule of the optimiser of that name, such as `RMSprop`. `step` counts from 1.
void update_by_name(std::string_view name, const Tensor& parameter, const Tensor& gradient,
                    int64_t step, OptimizerStore& store);

/// One step of L-BFGS, which may call `closure` many times. It gives the first loss.
Tensor lbfgs_step(TensorList parameters, OptimizerStore& store,
                  const std::function<Tensor()>& closure);

}  // namespace weft::nn
