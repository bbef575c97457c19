// Einstein summation. Each operand is given a dim for every label, of size 1 where it has none.
// They are then multiplied from left to right, and a label is summed as soon as no later operand
// has it.
#include <algorithm>
#include <cctype>
#include <map>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/linalg/generated/definitions.h"

namespace weft {
namespace {

// A letter is its own code. The dims under an ellipsis count up to -1, so they line up from the
// right.
using Labels = std::vector<int>;

// `rank` says how many dims an ellipsis stands for, given the number of letters.
Labels parse_term(std::string_view term, absl::FunctionRef<int64_t(int64_t)> ellipsis_rank) {
  const size_t dots = term.find("...");
  Labels labels;
  for (size_t k = 0; k < term.size(); ++k) {
    if (k == dots) {
      for (int64_t left = ellipsis_rank(std::ssize(term) - 3); left > 0; --left)
        labels.push_back(static_cast<int>(-left));
      k += 2;
      continue;
    }
    const auto letter = static_cast<unsigned char>(term[k]);
    WEFT_CHECK(letter < 128 && std::isalpha(letter) != 0,
               "'{}' may hold only letters and one ellipsis", term);
    labels.push_back(letter);
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels all;  // The output's labels, then the summed ones.
  int64_t output_rank = 0;

  Equation(std::string text, TensorList operands) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string_view rest = std::string_view(text).substr(0, arrow);
    WEFT_CHECK(std::ranges::count(rest, ',') + 1 == std::ssize(operands),
               "'{}' does not have a term for each of {} operands", text, operands.size());
    std::map<int, int> counts;
    for (const Tensor& operand : operands) {
      const std::string_view term = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(term.size() + 1, rest.size()));
      inputs.push_back(parse_term(term, [&](int64_t letters) { return operand.dim() - letters; }));
      WEFT_CHECK(std::ssize(inputs.back()) == operand.dim(), "'{}' does not fit shape {}", term,
                 operand.sizes());
      for (const int label : inputs.back()) ++counts[label];
    }
    if (arrow != std::string::npos) {
      all = parse_term(std::string_view(text).substr(arrow + 2),
                       [&](int64_t) { return counts.empty() ? 0 : -counts.begin()->first; });
    } else {
      for (const auto& [label, count] : counts) {
        if (label < 0 || count == 1) all.push_back(label);
      }
    }
    output_rank = std::ssize(all);
    for (const int label : all) {
      WEFT_CHECK(counts.erase(label) == 1, "the output's '{}' is repeated or is in no operand",
                 static_cast<char>(label));
    }
    for (const auto& [label, count] : counts) all.push_back(label);
  }
};

// A label that an operand has twice takes their diagonal.
Tensor line_up(Tensor operand, Labels labels, const Labels& all) {
  for (int64_t dim = std::ssize(labels) - 1; dim > 0; --dim) {
    const int64_t twin = std::ranges::find(labels, labels[dim]) - labels.begin();
    if (twin == dim) continue;
    WEFT_CHECK(operand.size(twin) == operand.size(dim), "the repeated '{}' has sizes {} and {}",
               static_cast<char>(labels[dim]), operand.size(twin), operand.size(dim));
    operand = operand.diagonal(0, twin, dim).movedim(-1, twin);
    labels.erase(labels.begin() + dim);
  }
  Dims order;
  for (const int label : all) {
    order.push_back(std::ranges::find(labels, label) - labels.begin());
    if (order.back() < std::ssize(labels)) continue;
    labels.push_back(label);
    operand = operand.unsqueeze(-1);
  }
  return operand.permute(order);
}

Tensor sum_over(const Tensor& x, const Dims& dims) { return dims.empty() ? x : x.sum(dims, true); }

// The product of two lined-up tensors, summed over `dims`, as a batched matmul.
Tensor contract(Tensor a, Tensor b, const Dims& dims) {
  Dims batch;
  Dims rows;
  Dims inner;
  Dims columns;
  for (int64_t dim = 0; dim < a.dim(); ++dim) {
    const bool is_summed = std::ranges::count(dims, dim) != 0;
    if (is_summed && a.size(dim) != b.size(dim)) {
      Tensor& longer = a.size(dim) == 1 ? b : a;
      longer = sum_over(longer, {dim});
    }
    Dims& shared = is_summed && a.size(dim) != 1 ? inner : batch;
    Dims& own = b.size(dim) == 1 ? rows : columns;
    (a.size(dim) == b.size(dim) ? shared : own).push_back(dim);
  }
  if (inner.empty()) return a * b;
  // A dim of the other operand's alone has size 1 here, so it can go anywhere.
  Dims order = batch;
  for (const Dims* group : {&rows, &inner, &columns})
    order.insert(order.end(), group->begin(), group->end());
  Dims sizes = broadcast_sizes(a.sizes(), b.sizes());
  const auto count = [&](const Dims& group) {
    return Layout{sizes, sizes}.permuted(group).numel();
  };
  const Tensor result =
      a.permute(order)
          .reshape({count(batch), count(rows), count(inner)})
          .bmm(b.permute(order).reshape({count(batch), count(inner), count(columns)}));
  for (const int64_t dim : inner) sizes[dim] = 1;
  Dims back(order.size());
  for (int64_t k = 0; k < std::ssize(order); ++k) back[order[k]] = k;
  return result.view(Layout{sizes, sizes}.permuted(order).sizes).permute(back);
}

}  // namespace

Tensor LinalgOps::einsum(std::string_view equation, TensorList operands) {
  const Equation parsed(std::string(equation), operands);
  // Halves are rounded once, after the last product. A lone operand may give a view.
  const ScalarType dtype = operands[0].scalar_type();
  const bool widens = operands.size() > 1 && std::ranges::all_of(operands, [&](const Tensor& x) {
                        return x.scalar_type() == dtype;
                      });
  std::vector<Tensor> factors;
  Dims sizes;
  for (size_t k = 0; k < operands.size(); ++k) {
    factors.push_back(
        line_up(widens ? widen(operands[k]) : operands[k], parsed.inputs[k], parsed.all));
    sizes = broadcast_sizes(sizes, factors.back().sizes());
  }
  Tensor result;
  for (size_t k = 0; k < factors.size(); ++k) {
    Dims finished;
    for (int64_t dim = parsed.output_rank; dim < std::ssize(sizes); ++dim) {
      const auto has_it = [&](const Tensor& later) { return later.size(dim) != 1; };
      const bool is_present =
          factors.size() == 1 || has_it(factors[k]) || (k > 0 && has_it(result));
      if (is_present && std::ranges::none_of(TensorList(factors).slice(k + 1), has_it))
        finished.push_back(dim);
    }
    result = k == 0 ? sum_over(factors[0], finished) : contract(result, factors[k], finished);
  }
  if (widens && isReducedFloatingType(dtype)) result = result.to(dtype);
  return result.view(IntArrayRef(sizes).slice(0, parsed.output_rank));
}

}  // namespace weft
