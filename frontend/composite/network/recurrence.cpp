// One direction of one recurrent layer, over sequences that are packed by time.
//
// All inputs are projected by one matmul. The steps are then evaluated a few at a time, forwards
// and backwards, so that every length runs on the same few plans. Each weight's gradient is one
// matmul.
#include <algorithm>
#include <array>
#include <ranges>

#include "frontend/autograd/tangents.h"
#include "frontend/composite/composite.h"
#include "frontend/composite/network/generated/definitions.h"
#include "weft/custom_function.h"
#include "weft/eval.h"

namespace weft {
namespace {

// Enough to spread an evaluation's overhead, and few enough to compile at once.
constexpr int64_t kStepsPerEvaluation = 4;

enum class Cell : uint8_t { kTanh, kRelu, kGru, kLstm };

// The next state: h, and for an LSTM also c. The gates come from the input and from the last h.
Tensors next_state(Cell cell, const Tensor& of_input, const Tensor& of_state, const Tensors& last) {
  if (cell == Cell::kTanh) return {(of_input + of_state).tanh()};
  if (cell == Cell::kRelu) return {(of_input + of_state).relu()};
  const int64_t count = cell == Cell::kGru ? 3 : 4;
  const Tensors x = of_input.chunk(count, 1);
  const Tensors h = of_state.chunk(count, 1);
  const auto gate = [&](size_t k) { return (x[k] + h[k]).sigmoid(); };
  if (cell == Cell::kGru) {
    const Tensor fresh = (x[2] + gate(0) * h[2]).tanh();
    return {fresh + gate(1) * (last[0] - fresh)};
  }
  const Tensor c = gate(1) * last[1] + gate(0) * (x[2] + h[2]).tanh();
  return {gate(3) * c.tanh(), c};
}

struct StepGradients {
  Tensor of_input, of_state;
  Tensors of_last;  // Other than through the gates. It may be undefined.
};

StepGradients step_back(Cell cell, const Tensor& of_input, const Tensor& of_state,
                        const Tensors& last, const Tensors& grads) {
  if (cell == Cell::kTanh || cell == Cell::kRelu) {
    const Tensor h = next_state(cell, of_input, of_state, last)[0];
    const Tensor grad = cell == Cell::kTanh ? grads[0] * (1 - h * h) : where(h > 0, grads[0], 0);
    return {grad, grad, {Tensor()}};
  }
  const int64_t count = cell == Cell::kGru ? 3 : 4;
  const Tensors x = of_input.chunk(count, 1);
  const Tensors h = of_state.chunk(count, 1);
  const Tensor first = (x[0] + h[0]).sigmoid();
  const Tensor keep = (x[1] + h[1]).sigmoid();
  const auto slope = [](const Tensor& gate) { return gate * (1 - gate); };
  if (cell == Cell::kGru) {
    const Tensor fresh = (x[2] + first * h[2]).tanh();
    const Tensor of_fresh = grads[0] * (1 - keep) * (1 - fresh * fresh);
    const Tensor of_reset = of_fresh * h[2] * slope(first);
    const Tensor of_keep = grads[0] * (last[0] - fresh) * slope(keep);
    return {cat({of_reset, of_keep, of_fresh}, 1),
            cat({of_reset, of_keep, of_fresh * first}, 1),
            {grads[0] * keep}};
  }
  const Tensor fresh = (x[2] + h[2]).tanh();
  const Tensor output = (x[3] + h[3]).sigmoid();
  const Tensor squashed = (keep * last[1] + first * fresh).tanh();
  const Tensor of_c = grads[1] + grads[0] * output * (1 - squashed * squashed);
  const Tensor gates =
      cat({of_c * fresh * slope(first), of_c * last[1] * slope(keep),
           of_c * first * (1 - fresh * fresh), grads[0] * squashed * slope(output)},
          1);
  return {gates, gates, {Tensor(), of_c * keep}};
}

// A sequence that has ended, or has not begun, keeps its row of the state.
void replace_first_rows(Tensor& all, const Tensor& rows) {
  all = rows.size(0) == all.size(0) ? rows : cat({rows, all.slice(0, rows.size(0))});
}

Tensors first_rows(const Tensors& parts, int64_t count) {
  Tensors rows;
  for (const Tensor& part : parts) rows.push_back(part.narrow(0, 0, count));
  return rows;
}

// Its operands are the input's gates, the state's weight and bias, and the first state. Its results
// are the outputs and the last state.
struct Scan {
  struct Step {
    Tensor of(const Tensor& packed) const { return packed.narrow(0, start, rows); }
    int64_t start, rows;
  };

  // In ordinary ops, for autograd to see.
  Tensors unrolled(const Tensors& in, const Tensor& projection) const {
    Tensors state(in.begin() + 3, in.end());
    Tensors outputs;
    for (const Step& step : steps) {
      const Tensors last = first_rows(state, step.rows);
      Tensors next = next_state(cell, step.of(in[0]), linear(last[0], in[1], in[2]), last);
      if (projection.defined()) next[0] = linear(next[0], projection);
      for (size_t k = 0; k < state.size(); ++k) replace_first_rows(state[k], next[k]);
      outputs.push_back(next[0]);
    }
    if (steps[0].start != 0) std::ranges::reverse(outputs);
    state.insert(state.begin(), cat(outputs));
    return state;
  }

  // `kept` gets each step's gates from the state, and the state that it started with.
  Tensors forward(const Tensors& in, Tensors* kept) const {
    Tensors state(in.begin() + 3, in.end());
    const auto for_all_steps = [&](const Tensor& x) {
      return empty({in[0].size(0), x.size(1)}, x.options());
    };
    const Tensor outputs = for_all_steps(state[0]);
    for (size_t k = 0; kept != nullptr && k <= state.size(); ++k)
      kept->push_back(for_all_steps(k == 0 ? in[0] : state[k - 1]));
    const Tensor turned = in[1].t().contiguous();
    eval({in[0], turned});
    int64_t count = 0;
    for (const Step& step : steps) {
      {
        const Tensors last = first_rows(state, step.rows);
        const Tensor gates = in[2].defined() ? last[0].mm(turned) + in[2] : last[0].mm(turned);
        const Tensors next = next_state(cell, step.of(in[0]), gates, last);
        for (size_t k = 0; kept != nullptr && k < kept->size(); ++k)
          step.of((*kept)[k]).copy_(k == 0 ? gates : last[k - 1]);
        for (size_t k = 0; k < state.size(); ++k) replace_first_rows(state[k], next[k]);
        step.of(outputs).copy_(next[0]);
      }
      if (++count % kStepsPerEvaluation == 0)
        settle({outputs}, state, kept != nullptr ? *kept : Tensors());
    }
    state.insert(state.begin(), outputs);
    return state;
  }

  Tensors backward(const Tensors& in, const Tensors& kept, const Tensors& grads) const {
    const Tensor of_input = empty_like(in[0]);
    const Tensor of_state = cell == Cell::kGru ? empty_like(in[0]) : of_input;
    Tensors of_next(grads.begin() + 1, grads.end());
    eval(grads[0]);
    int64_t count = 0;
    for (const Step& step : steps | std::views::reverse) {
      {
        Tensors last;
        for (size_t k = 1; k < kept.size(); ++k) last.push_back(step.of(kept[k]));
        Tensors given = first_rows(of_next, step.rows);
        given[0] = given[0] + step.of(grads[0]);
        StepGradients found = step_back(cell, step.of(in[0]), step.of(kept[0]), last, given);
        step.of(of_input).copy_(found.of_input);
        if (cell == Cell::kGru) step.of(of_state).copy_(found.of_state);
        const Tensor through_gates = found.of_state.mm(in[1]);
        found.of_last[0] =
            found.of_last[0].defined() ? found.of_last[0] + through_gates : through_gates;
        for (size_t k = 0; k < of_next.size(); ++k)
          replace_first_rows(of_next[k], found.of_last[k]);
      }
      if (++count % kStepsPerEvaluation == 0) settle({of_input, of_state}, of_next, {});
    }
    of_next.insert(of_next.begin(), {of_input, of_state.t().mm(kept[1]),
                                     in[2].defined() ? of_state.sum(0) : Tensor()});
    return of_next;
  }

  // A gradient that will be differentiated again.
  Tensors backward_with_history(const Tensors& in, const Tensors& grads) const {
    const auto is_tracked = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
    Tensors own = in;
    Tensors tracked;
    for (Tensor& x : own) {
      if (is_tracked(x)) tracked.push_back(x = x.view(x.sizes()));
    }
    const Tensors found = autograd::grad(unrolled(own, {}), tracked, grads, true, true);
    auto next = found.begin();
    for (Tensor& x : own) x = is_tracked(x) ? *next++ : Tensor();
    return own;
  }

  static void settle(Tensors all, const Tensors& more, const Tensors& rest) {
    for (const Tensors* list : {&more, &rest}) all.insert(all.end(), list->begin(), list->end());
    eval(all);
  }

  Cell cell;
  std::vector<Step> steps;  // In the order that they run.
};

Cell cell_named(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames{"RNN_TANH", "RNN_RELU", "GRU", "LSTM"};
  const auto* found = std::ranges::find(kNames, name);
  WEFT_CHECK_AS(ValueError, found != kNames.end(), "the cell {} is none of {}", name,
                fmt::join(kNames, ", "));
  return static_cast<Cell>(found - kNames.begin());
}

}  // namespace

// The weights are PyTorch's, in its order: of the input and the state, any biases, any projection.
Tensors NetworkOps::recur(std::string_view cell, const Tensor& self, IntArrayRef batch_sizes,
                          TensorList state, TensorList weights, bool reverse) {
  Scan scan{cell_named(cell)};
  WEFT_CHECK(weights.size() >= 2 && weights.size() <= 5 &&
                 state.size() == (scan.cell == Cell::kLstm ? 2 : 1),
             "{} cannot have {} weights and {} states", cell, weights.size(), state.size());
  int64_t start = 0;
  for (const int64_t rows : batch_sizes)
    scan.steps.push_back({std::exchange(start, start + rows), rows});
  WEFT_CHECK(self.dim() == 2 && !batch_sizes.empty() && start == self.size(0) &&
                 self.size(1) == weights[0].size(-1),
             "it needs a sequence of {} features, but got {} steps that pack into shape {}",
             weights[0].size(-1), batch_sizes.size(), self.sizes());
  const int64_t width = weights[1].size(0) / std::array{1, 1, 3, 4}[static_cast<size_t>(scan.cell)];
  for (size_t k = 0; k < state.size(); ++k) {
    const Dims sizes{batch_sizes[0], k == 0 ? weights[1].size(1) : width};
    WEFT_CHECK(state[k].sizes() == sizes, "a state has shape {}, but must have {}",
               state[k].sizes(), IntArrayRef(sizes));
  }
  if (reverse) std::ranges::reverse(scan.steps);

  const bool has_biases = weights.size() >= 4;
  Tensors in{linear(self, weights[0], has_biases ? weights[2] : Tensor()), weights[1],
             has_biases ? weights[3] : Tensor()};
  in.insert(in.end(), state.begin(), state.end());
  const Tensor projection = weights.size() % 2 == 1 ? weights.back() : Tensor();
  if (projection.defined() || std::ssize(scan.steps) <= kStepsPerEvaluation ||
      DualLevel::innermost() != nullptr)
    return scan.unrolled(in, projection);
  const bool is_tracked = GradMode::is_enabled() && std::ranges::any_of(in, [](const Tensor& x) {
                            return x.defined() && x.requires_grad();
                          });
  if (!is_tracked) return scan.forward(in, nullptr);
  const auto forward = [&](autograd::AutogradContext* context) {
    Tensors kept;
    Tensors results = scan.forward(in, &kept);
    kept.insert(kept.begin(), in.begin(), in.end());
    context->save_for_backward(kept);
    return results;
  };
  const auto backward = [scan, count = std::ssize(in)](autograd::AutogradContext* context,
                                                       const Tensors& grads) {
    const Tensors& saved = context->get_saved_variables();
    const Tensors operands(saved.begin(), saved.begin() + count);
    if (GradMode::is_enabled()) return scan.backward_with_history(operands, grads);
    return scan.backward(operands, {saved.begin() + count, saved.end()}, grads);
  };
  return detail::apply_custom("Recurrence", in, forward, backward);
}

}  // namespace weft
