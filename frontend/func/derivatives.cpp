// `vjp`, `grad`, `jvp` and the Jacobians, on flat lists of tensors.
//
// The function gets new tensors with histories of their own, so the derivative is by its arguments
// and not by what they came from. A result keeps its history only if that leads out of the call.
#include <unordered_set>

#include "frontend/autograd/aliasing.h"
#include "frontend/autograd/backward.h"
#include "frontend/autograd/tangents.h"
#include "weft/autograd.h"
#include "weft/func.h"
#include "weft/functions.h"

namespace weft::detail {
namespace {

void check_inputs(const char* op, const Tensors& inputs) {
  WEFT_CHECK_AS(ValueError, !inputs.empty(), "{}: there is no tensor to differentiate by", op);
  for (const Tensor& x : inputs) {
    WEFT_CHECK(is_inexact(x.scalar_type()), "{}: cannot differentiate by a tensor of {}", op,
               x.scalar_type());
  }
}

void check_are_real(const char* op, const Tensors& tensors) {
  for (const Tensor& x : tensors) {
    WEFT_CHECK(x.is_floating_point(), "{}: the inputs and results must be real floats, not {}", op,
               x.scalar_type());
  }
}

Tensor with_history(const Tensor& x, HistoryRef history) {
  Variable value = read(x);
  value.history = std::move(history);
  return make_tensor(std::move(value), copy_layout(layout_of(x)));
}

Tensor new_input(const Tensor& x) {
  HistoryRef source = in_grad_mode(history_of(impl_of(x)));
  const AutoGradMode tracked(true);
  if (!is_tracked(source)) source = dead_end_history(impl_of(x), source);
  return with_history(x, view_history(source, Layout::contiguous(source->operation.sizes)));
}

// Whether the tensors, or their tangents, depend on something from before `epoch` that requires
// grad.
bool lead_outside(const Tensors& tensors, uint64_t epoch) {
  std::vector<const History*> waiting;
  std::unordered_set<const History*> seen;
  const auto reach = [&](const HistoryRef& history) {
    if (history && seen.insert(history.get()).second) waiting.push_back(history.get());
  };
  for (const Tensor& x : tensors) reach(x.defined() ? history_of(any_impl_of(x)) : HistoryRef());
  while (!waiting.empty()) {
    const History& history = *waiting.back();
    waiting.pop_back();
    if (history.is_tracked && (history.epoch < epoch || !history.receiver.expired())) return true;
    for (const History::Edge& edge : history.edges) reach(edge.source);
    for (const History::Tangent& tangent : history.tangents) reach(tangent.history);
  }
  return false;
}

Tensors without_gradients(Tensors tensors) {
  for (Tensor& x : tensors) {
    if (x.defined() && x.requires_grad()) x = with_history(x, untracked(impl_of(x).history));
  }
  return tensors;
}

// A call of a function, ready to be differentiated in reverse.
class Linearization {
 public:
  Linearization(const char* op, const DifferentiatedFunction& function, const Tensors& inputs)
      : op_(op), epoch_(++transform_count) {
    check_inputs(op, inputs);
    for (const Tensor& x : inputs) inputs_.push_back(new_input(x));
    Tensors arguments;
    Results results;
    {
      const AutoGradMode tracked(true);
      for (const Tensor& x : inputs_) arguments.push_back(with_history(x, impl_of(x).history));
      results = function(arguments);
    }
    outputs_ = results.outputs;
    aux_ = results.aux;
    is_outside_needed_ = GradMode::is_enabled() && lead_outside(outputs_, epoch_);
  }

  const Tensors& outputs() const { return outputs_; }

  Results results() const {
    const bool keeps_aux = GradMode::is_enabled() && lead_outside(aux_, epoch_);
    return {is_outside_needed_ ? outputs_ : without_gradients(outputs_),
            keeps_aux ? aux_ : without_gradients(aux_)};
  }

  Tensors pull_back(const Tensors& cotangents, bool retains,
                    std::optional<bool> create_graph) const {
    WEFT_CHECK(cotangents.size() == outputs_.size(), "{}: there are {} cotangents for {} results",
               op_, cotangents.size(), outputs_.size());
    Tensors tracked;
    Tensors seeds;
    bool creates = is_outside_needed_;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      WEFT_CHECK(cotangents[k].sizes() == outputs_[k].sizes(),
                 "{}: a cotangent has shape {}, but its result {}", op_, cotangents[k].sizes(),
                 outputs_[k].sizes());
      if (!outputs_[k].requires_grad()) continue;
      tracked.push_back(outputs_[k]);
      seeds.push_back(cotangents[k]);
      creates |= GradMode::is_enabled() && lead_outside({cotangents[k]}, transform_count + 1);
    }
    creates &= create_graph.value_or(GradMode::is_enabled());
    Tensors gradients = gradients_by(
        tracked, inputs_, seeds, {retains || is_outside_needed_ || creates, creates, true, epoch_});
    for (size_t k = 0; k < gradients.size(); ++k) {
      if (!gradients[k].defined()) gradients[k] = zeros_like(inputs_[k]);
    }
    return gradients;
  }

 private:
  const char* op_;
  uint64_t epoch_;
  Tensors inputs_, outputs_, aux_;
  bool is_outside_needed_ = false;
};

// The rows of an identity matrix, each cut up into the shapes of the tensors.
MappedTensors standard_basis(const Tensors& tensors) {
  int64_t total = 0;
  for (const Tensor& x : tensors) total += x.numel();
  MappedTensors basis;
  int64_t start = 0;
  for (const Tensor& x : tensors) {
    const RecordOn place(x.device());
    const Dims matrix{total, x.numel()};
    const Variable columns = coordinate(matrix, 1);
    Dims sizes = to_dims(x.sizes());
    sizes.insert(sizes.begin(), total);
    basis.push_back({make_tensor((coordinate(matrix, 0) == columns + columns.scalar(start))
                                     .cast(x.scalar_type())
                                     .reshape(sizes)),
                     0});
    start += x.numel();
  }
  return basis;
}

MappedTensors along_first_dim(const Tensors& tensors) {
  MappedTensors mapped;
  for (const Tensor& x : tensors) mapped.push_back({x, 0});
  return mapped;
}

Dims joined(IntArrayRef first, IntArrayRef second) {
  Dims sizes = to_dims(first);
  sizes.insert(sizes.end(), second.begin(), second.end());
  return sizes;
}

}  // namespace

Pulled vjp(const DifferentiatedFunction& function, const Tensors& inputs) {
  const auto call = std::make_shared<const Linearization>("vjp", function, inputs);
  for (const Tensor& y : call->outputs()) {
    WEFT_CHECK(is_inexact(y.scalar_type()), "vjp: a result is {}, which has no derivative",
               y.scalar_type());
  }
  return {call->results(), [call](const Tensors& cotangents, std::optional<bool> create_graph) {
            return call->pull_back(cotangents, true, create_graph);
          }};
}

Derived grad(const DifferentiatedFunction& function, const Tensors& inputs) {
  const Linearization call("grad", function, inputs);
  const Tensors& outputs = call.outputs();
  WEFT_CHECK(outputs.size() == 1,
             "grad: the function must return one tensor, not {}. Use has_aux, or vjp.",
             outputs.size());
  WEFT_CHECK(
      outputs[0].dim() == 0 && outputs[0].is_floating_point(),
      "grad: the function must return a 0-d tensor of floats, not {} of shape {}. Use jacrev "
      "or vjp.",
      outputs[0].scalar_type(), outputs[0].sizes());
  const RecordOn place(outputs[0].device());
  const Tensor one = make_tensor(constant(outputs[0].scalar_type(), {}, 1));
  return {call.results(), call.pull_back({one}, false, {})};
}

Derived jvp(const DifferentiatedFunction& function, const Tensors& inputs, const Tensors& tangents,
            bool strict) {
  check_inputs("jvp", inputs);
  WEFT_CHECK(inputs.size() == tangents.size(), "jvp: there are {} tangents for {} tensors",
             tangents.size(), inputs.size());
  const forward_ad::DualLevelGuard level;
  Tensors duals;
  for (size_t k = 0; k < inputs.size(); ++k)
    duals.push_back(forward_ad::make_dual(inputs[k], tangents[k]));
  Derived derived{function(duals)};
  for (Tensor& y : derived.results.outputs) {
    auto [primal, tangent] = forward_ad::unpack_dual(y);
    WEFT_CHECK(tangent.defined() || !strict, "jvp: result {} depends on no input",
               derived.derivatives.size());
    derived.derivatives.push_back(tangent.defined() ? tangent : zeros_like(primal));
    y = primal;
  }
  for (Tensor& y : derived.results.aux) {
    if (y.defined()) y = forward_ad::unpack_dual(y).primal;
  }
  return derived;
}

Derived jacrev(const DifferentiatedFunction& function, const Tensors& inputs,
               std::optional<int64_t> chunk_size) {
  check_are_real("jacrev", inputs);
  const Linearization call("jacrev", function, inputs);
  WEFT_CHECK(!call.outputs().empty(), "jacrev: the function returns no tensor");
  check_are_real("jacrev", call.outputs());
  const Tensors rows = vmap(
      [&](const Tensors& cotangents) {
        return along_first_dim(call.pull_back(cotangents, true, {}));
      },
      standard_basis(call.outputs()), func::Randomness::kSame, chunk_size);
  Derived derived{call.results()};
  int64_t start = 0;
  for (const Tensor& y : call.outputs()) {
    for (size_t k = 0; k < inputs.size(); ++k)
      derived.derivatives.push_back(
          rows[k].narrow(0, start, y.numel()).view(joined(y.sizes(), inputs[k].sizes())));
    start += y.numel();
  }
  return derived;
}

Derived jacfwd(const DifferentiatedFunction& function, const Tensors& inputs,
               func::Randomness randomness) {
  check_are_real("jacfwd", inputs);
  size_t count = 0;
  const Tensors found = vmap(
      [&](const Tensors& tangents) {
        Derived pushed = jvp(function, inputs, tangents, false);
        WEFT_CHECK(!pushed.derivatives.empty(), "jacfwd: the function returns no tensor");
        check_are_real("jacfwd", pushed.derivatives);
        count = pushed.derivatives.size();
        std::ranges::copy(pushed.results.aux, std::back_inserter(pushed.derivatives));
        return along_first_dim(pushed.derivatives);
      },
      standard_basis(inputs), randomness, {});
  Derived derived;
  for (const Tensor& columns : std::span(found).first(count)) {
    int64_t start = 0;
    for (const Tensor& x : inputs) {
      derived.derivatives.push_back(columns.narrow(0, start, x.numel())
                                        .movedim(0, -1)
                                        .view(joined(columns.sizes().slice(1), x.sizes())));
      start += x.numel();
    }
  }
  for (const Tensor& aux : std::span(found).subspan(count))
    derived.results.aux.push_back(aux.defined() ? aux.select(0, 0) : aux);
  return derived;
}

}  // namespace weft::detail
