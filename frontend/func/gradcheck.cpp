// Derivatives against finite differences. A complex number counts as its two parts.
#include "frontend/tensor/promotion.h"
#include "support/check.h"
#include "weft/autograd.h"
#include "weft/eval.h"
#include "weft/func.h"
#include "weft/functions.h"

namespace weft::autograd {
namespace {

using Function = std::function<variable_list(const variable_list&)>;

Tensor reals_of(const Tensor& x) { return x.is_complex() ? view_as_real(x) : x; }

// All the numbers of the tensors in one vector.
Tensor flat(const variable_list& tensors) {
  variable_list pieces{zeros({0}, kFloat64)};
  for (const Tensor& x : tensors) pieces.push_back(reals_of(x).flatten().to(kCPU, kFloat64));
  return cat(pieces);
}

// Like x, with a 1 at one of its numbers.
Tensor unit(const Tensor& x, int64_t position) {
  const Tensor reals = reals_of(x);
  const Tensor made = (arange(reals.numel()) == position)
                          .view(reals.sizes())
                          .to(reals.device(), reals.scalar_type());
  return x.is_complex() ? view_as_complex(made) : made;
}

class Checker {
 public:
  Checker(const Function& function, const variable_list& inputs, const GradcheckOptions& options)
      : function_(function), inputs_(inputs), options_(options) {}

  // Gives what is wrong with the derivatives by one input, if anything.
  std::string check(size_t k) const {
    if (inputs_[k].numel() == 0 || flat(outputs(inputs_)).numel() == 0) return "";
    const Tensor expected = numerical(k);
    std::string problem;
    if (options_.check_backward_ad) problem = compare("backward", k, reverse(k, false), expected);
    if (problem.empty() && options_.check_batched_grad)
      problem = compare("batched backward", k, reverse(k, true), expected);
    if (problem.empty() && options_.check_forward_ad)
      problem = compare("forward", k, forward(k), expected);
    return problem;
  }

 private:
  variable_list outputs(const variable_list& inputs) const {
    variable_list found = function_(inputs);
    std::erase_if(found,
                  [](const Tensor& y) { return !y.defined() || !is_inexact(y.scalar_type()); });
    return found;
  }

  static Tensor matrix(int64_t count, int64_t dim, const std::function<Tensor(int64_t)>& line) {
    variable_list lines;
    for (int64_t position = 0; position < count; ++position)
      eval(lines.emplace_back(line(position).detach()));
    return stack(lines, dim);
  }

  // The input is changed in place, since the function may reach it as a module's parameter.
  Tensor numerical(size_t k) const {
    const Tensor data = inputs_[k].detach();
    const Tensor original = data.clone();
    const auto at = [&](const Tensor& step) {
      const std::unique_ptr<const Tensor, std::function<void(const Tensor*)>> restore(
          &data, [&](const Tensor* changed) { changed->copy_(original); });
      data.copy_(original + step);
      return flat(outputs(inputs_)).detach();
    };
    return matrix(reals_of(data).numel(), 1, [&](int64_t position) {
      const Tensor step = unit(data, position) * options_.eps;
      return (at(step) - at(-step)) / (2 * options_.eps);
    });
  }

  Tensor reverse(size_t k, bool is_batched) const {
    const AutoGradMode tracked(true);
    const Tensor y = flat(outputs(inputs_));
    const auto row = [&](const Tensor& seed) {
      const Tensor found =
          y.requires_grad() ? grad({y}, {inputs_[k]}, {seed}, true, false, true)[0] : Tensor();
      return flat({found.defined() ? found.to_dense() : zeros_like(inputs_[k])});
    };
    if (is_batched) return func::vmap(row)(eye(y.numel(), kFloat64));
    return matrix(y.numel(), 0, [&](int64_t position) { return row(unit(y, position)); });
  }

  Tensor forward(size_t k) const {
    return matrix(reals_of(inputs_[k]).numel(), 1, [&](int64_t position) {
      const auto of_one = [&](const Tensor& x) {
        variable_list given = inputs_;
        given[k] = x;
        return flat(outputs(given));
      };
      return func::jvp(of_one, std::tuple(inputs_[k]), std::tuple(unit(inputs_[k], position)))
          .second;
    });
  }

  std::string compare(const char* mode, size_t k, const Tensor& found,
                      const Tensor& expected) const {
    const Tensor is_wrong = ~isclose(found, expected, options_.rtol, options_.atol);
    if (!is_wrong.any().item<bool>()) return "";
    const auto first = is_wrong.flatten().to(kInt64).argmax().item<int64_t>();
    return fmt::format(
        "in {} mode, the derivative of element {} of the outputs by element {} of input {} is {}, "
        "but finite differences give {}",
        mode, first / found.size(1), first % found.size(1), k,
        found.flatten()[first].item<double>(), expected.flatten()[first].item<double>());
  }

  const Function& function_;
  const variable_list& inputs_;
  const GradcheckOptions& options_;
};

}  // namespace

std::string gradcheck_problem(const Function& function, const variable_list& inputs,
                              const GradcheckOptions& options) {
  const auto is_checked = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
  WEFT_CHECK_AS(ValueError, std::ranges::any_of(inputs, is_checked),
                "gradcheck: no input requires grad");
  const Checker checker(function, inputs, options);
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (std::string problem = is_checked(inputs[k]) ? checker.check(k) : ""; !problem.empty())
      return "gradcheck: " + problem;
  }
  return "";
}

}  // namespace weft::autograd
