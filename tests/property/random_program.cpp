#include "tests/property/random_program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <sstream>

namespace random_program {
namespace {

using torch::Tensor;
using Sizes = std::vector<int64_t>;

constexpr int64_t kMaxElements = 400'000;
constexpr std::array kDtypes{torch::kFloat32, torch::kFloat32, torch::kFloat64,
                             torch::kInt64,   torch::kUInt8,   torch::kBool};
constexpr std::array kDtypeNames{"f32", "f32", "f64", "i64", "u8", "bool"};

struct Step {
  const char* name;
  std::function<Tensor()> run;
};
using Steps = std::vector<Step>;

// Steps that reject their operands are refused, as a bad call would be.
void require(bool condition) {
  if (!condition) throw std::domain_error("not applicable");
}

class Program {
 public:
  explicit Program(const Recipe& recipe)
      : recipe_(recipe), choices_(recipe.seed), data_(~recipe.seed) {
    for (const Steps& group : {views(), views(), writes(), arithmetic(), joins(), extras()}) {
      steps_.insert(steps_.end(), group.begin(), group.end());
    }
  }

  Outcome run() {
    for (int k = 0; k < 2; ++k) pool_.push_back(fresh(new_shape()));
    for (int k = 0; k < recipe_.steps; ++k) take_step();
    if (recipe_.differentiates) differentiate();
    std::ranges::reverse(pool_);
    for (const Tensor& tensor : pool_) read(tensor);
    outcome_.log = log_.str();
    return outcome_;
  }

 private:
  int64_t below(int64_t count) {
    return static_cast<int64_t>(choices_() % std::max<int64_t>(count, 1));
  }
  bool one_in(int count) { return below(count) == 0; }
  bool is_smooth() const { return recipe_.family == Family::kSmooth; }
  int64_t dim() { return below(x_.dim()); }
  int64_t size() { return recipe_.sizes[below(std::ssize(recipe_.sizes))]; }
  double number() { return static_cast<double>(below(9) - 4) / 2 + 0.25; }

  Sizes new_shape() {
    Sizes shape(one_in(8) ? 0 : 1 + below(3));
    int64_t count = 1;
    for (int64_t& length : shape) {
      length = size();
      if (count * length > kMaxElements / 4) length = 2;
      count *= std::max<int64_t>(length, 1);
    }
    return shape;
  }

  Tensor noise(const Sizes& shape) {
    std::vector<double> numbers(
        std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
    for (double& value : numbers) value = static_cast<double>(data_() >> 11) * 0x1p-52 - 1;
    return torch::tensor(numbers, torch::kFloat64).view(shape);
  }

  Tensor fresh(const Sizes& shape) {
    if (!is_smooth()) {
      const auto dtype = kDtypes[below(kDtypes.size())];
      return (dtype == torch::kBool
                  ? noise(shape) > 0
                  : (noise(shape) * 9).to(dtype == torch::kUInt8 ? torch::kInt64 : dtype))
          .to(dtype);
    }
    Tensor start = noise(shape);
    if (!recipe_.differentiates) return start;
    directions_.push_back(noise(shape));
    leaves_.push_back((start + directions_.back() * recipe_.nudge).requires_grad_());
    return leaves_.back() * 1;
  }

  // A tensor that broadcasts to x: often one from the pool, perhaps an alias of x.
  Tensor partner() {
    const int64_t first = below(std::ssize(pool_));
    const bool wants_new = one_in(4);
    for (size_t k = 0; k < pool_.size() && !wants_new; ++k) {
      const Tensor& other = pool_[(first + k) % pool_.size()];
      const Sizes own = x_.sizes().vec();
      const Sizes others = other.sizes().vec();
      if (others.size() <= own.size() &&
          std::equal(others.rbegin(), others.rend(), own.rbegin(),
                     [](int64_t a, int64_t b) { return a == b || a == 1; })) {
        return other;
      }
    }
    Sizes shape = x_.sizes().vec();
    for (int64_t& length : shape) length = one_in(4) ? 1 : length;
    shape.erase(shape.begin(), shape.begin() + (one_in(3) ? below(x_.dim() + 1) : 0));
    if (shape.size() < 2 || !one_in(3)) return fresh(shape);
    std::swap(shape.front(), shape.back());
    return fresh(shape).transpose(0, -1);
  }

  // What PyTorch does with a source that shares memory with the target depends on its loop order.
  Tensor source() { return partner().clone(); }

  Tensor indices(const Sizes& shape, int64_t limit) {
    require(limit > 0);
    return (noise(shape).abs() * (static_cast<double>(limit) - 0.01)).to(torch::kInt64);
  }

  Steps views() {
    return {
        {"transpose",
         [&] {
           const int64_t a = dim();
           return x_.transpose(a, dim());
         }},
        {"unsqueeze", [&] { return x_.unsqueeze(below(x_.dim() + 1)); }},
        {"squeeze", [&] { return x_.squeeze(); }},
        {"select",
         [&] {
           const int64_t d = dim();
           return x_.select(d, below(x_.size(d)));
         }},
        {"slice",
         [&] {
           const int64_t d = dim();
           const int64_t start = below(3);
           return x_.slice(d, start, one_in(2) ? -1 : INT32_MAX, 1 + int{start == 2});
         }},
        {"flatten", [&] { return x_.flatten(dim()); }},
        {"regroup",
         [&] {
           Sizes shape = x_.sizes().vec();
           std::ranges::reverse(shape);
           return one_in(2) ? x_.reshape(shape) : x_.view(shape);
         }},
        {"expand",
         [&] {
           Sizes shape = x_.sizes().vec();
           const int64_t d = below(x_.dim() + 1);
           shape.insert(shape.begin() + d, size());
           return x_.unsqueeze(d).expand(shape);
         }},
        {"contiguous", [&] { return x_.contiguous(); }},
    };
  }

  Steps writes() {
    return {
        {"add_", [&] { return x_.add_(source()); }},
        {"mul_", [&] { return x_.mul_(source()); }},
        {"scale_", [&] { return x_.mul_(-2); }},
        {"copy_", [&] { return x_.copy_(is_smooth() ? source() : source().clamp(0, 100)); }},
        {"fill_", [&] { return x_.fill_(below(4)); }},
        {"shift_",
         [&] {
           const int64_t d = dim();
           return x_.slice(d, 1).copy_(x_.slice(d, 0, -1) * 2);
         }},
        {"write_row_",
         [&] {
           const int64_t d = dim();
           return x_.select(d, below(x_.size(d))).add_(1);
         }},
        {"mirror_", [&] { return x_.copy_(x_.transpose(0, -1).clone()); }},
    };
  }

  Steps arithmetic() {
    return {
        {"add", [&] { return x_ + partner(); }},
        {"sub", [&] { return partner() - x_; }},
        {"mul", [&] { return x_ * partner(); }},
        {"affine",
         [&] {
           const double scale = number();
           return x_ * scale + number();
         }},
        {"div", [&] { return x_ / (partner().square() + 1); }},
        {"neg", [&] { return -x_; }},
        {"abs", [&] { return (x_ + 0.125).abs(); }},
        {"maximum", [&] { return torch::maximum(x_, partner()); }},
        {"clone", [&] { return x_.clone(); }},
        {"amax",
         [&] {
           const int64_t d = dim();
           return x_.amax(d, one_in(2)) + 0;
         }},
        {"centre", [&] { return x_ - (x_.amin(dim(), true) + 0); }},
    };
  }

  Steps joins() {
    return {
        {"cat",
         [&] {
           const Tensor other = partner().expand_as(x_);
           return torch::cat({x_, other, x_ * 2}, dim());
         }},
        {"index_select",
         [&] {
           const int64_t d = dim();
           return x_.index_select(d, indices({size()}, x_.size(d)));
         }},
        {"gather",
         [&] {
           const int64_t d = dim();
           Sizes shape = x_.sizes().vec();
           require(!shape.empty());
           shape[d] = 1 + below(3);
           return x_.gather(d, indices(shape, x_.size(d)));
         }},
    };
  }

  Steps extras() {
    Steps maths{
        {"exp", [&] { return (-x_.square()).exp(); }},
        {"log", [&] { return (x_.square() + 1).log(); }},
        {"tanh", [&] { return x_.tanh(); }},
        {"erf", [&] { return x_.erf(); }},
        {"sin", [&] { return x_.sin() * partner().cos(); }},
        {"sigmoid", [&] { return x_.sigmoid(); }},
        {"gelu", [&] { return torch::gelu(x_); }},
        {"tanh_", [&] { return x_.tanh_(); }},
    };
    Steps jumps{
        {"compare", [&] { return x_ > partner(); }},
        {"where",
         [&] {
           const Tensor other = partner();
           return torch::where(other <= 1, x_, other);
         }},
        {"cast", [&] { return x_.clamp(0, 200).to(kDtypes[below(kDtypes.size())]); }},
        {"floor", [&] { return x_.floor(); }},
        {"remainder", [&] { return x_.remainder(3); }},
        {"sqrt", [&] { return x_.abs().sqrt(); }},
        {"count",
         [&] {
           const int64_t d = dim();
           return (x_ > 0).sum(d, one_in(2));
         }},
        {"argmax", [&] { return x_.to(torch::kFloat64).argmax(dim()); }},
        {"masked_fill_", [&] { return x_.masked_fill_(partner() > 0, 1); }},
    };
    Steps sums{
        {"sum",
         [&] {
           const int64_t d = dim();
           return x_.sum(d, one_in(2));
         }},
        {"sum_all", [&] { return x_.tanh().sum(); }},
        {"sum_ends", [&] { return x_.sum({0, -1}); }},
        {"mean",
         [&] {
           require(x_.numel() > 0);
           return x_ - x_.mean(dim(), true);
         }},
        {"softmax", [&] { return x_.softmax(dim()); }},
        {"log_softmax", [&] { return x_.log_softmax(dim()); }},
        {"matmul",
         [&] {
           const int64_t depth = x_.size(-1);
           const int64_t columns = depth > 1000 ? 2 : size();
           require(x_.numel() * columns <= 100 * kMaxElements * depth);
           return x_.matmul(fresh({depth, columns})).tanh();
         }},
        {"gram",
         [&] {
           require(x_.numel() * x_.size(-2) < 10 * kMaxElements);
           return x_.matmul(x_.transpose(-1, -2)).tanh();
         }},
    };
    Steps steps = is_smooth() ? sums : jumps;
    if (recipe_.family != Family::kExact) steps.insert(steps.end(), maths.begin(), maths.end());
    return steps;
  }

  void take_step() {
    const int64_t recent = std::ssize(pool_) - 1;
    const int64_t position = one_in(2) ? recent : below(recent + 1);
    x_ = pool_[position];
    const Step& step = steps_[below(std::ssize(steps_))];
    log_ << step.name << '(' << position << ") ";
    try {
      const Tensor result = step.run();
      describe(result);
      if (result.numel() <= kMaxElements && result.dim() <= 5) pool_.push_back(result);
    } catch (const std::exception& error) {
#ifndef WITH_LIBTORCH
      if (dynamic_cast<const weft::InternalError*>(&error) != nullptr) throw;
#endif
      log_ << "refused\n";
    }
    x_ = Tensor();
    if (one_in(7)) read(pool_[below(std::ssize(pool_))]);
    if (one_in(2) && pool_.size() > 2) pool_.erase(pool_.begin() + below(std::ssize(pool_) - 1));
  }

  // A stride says nothing where its dim has fewer than two entries.
  void describe(const Tensor& tensor) {
    log_ << kDtypeNames[std::ranges::find(kDtypes, tensor.scalar_type()) - kDtypes.begin()]
         << tensor.sizes();
    for (int64_t d = 0; d < tensor.dim() && tensor.numel() > 0; ++d) {
      if (tensor.size(d) > 1) log_ << ' ' << tensor.stride(d);
    }
    log_ << '\n';
  }

  void read(const Tensor& tensor) {
#ifdef WITH_LIBTORCH
    const Tensor dense = tensor.detach().to(torch::kFloat64).contiguous();
    outcome_.values.emplace_back(dense.data_ptr<double>(),
                                 dense.data_ptr<double>() + dense.numel());
#else
    outcome_.values.push_back(tensor.to_vector<double>());
#endif
  }

  void differentiate() {
    Tensor loss = leaves_[0].sum() * 0;
    for (const Tensor& tensor : pool_) loss = loss + (tensor * noise(tensor.sizes().vec())).sum();
    if (one_in(2)) read(loss);
    loss.backward();
    outcome_.loss = loss.item<double>();
    for (size_t k = 0; k < leaves_.size(); ++k) {
      if (!leaves_[k].grad().defined()) continue;
      outcome_.slope += (leaves_[k].grad() * directions_[k]).sum().item<double>();
    }
  }

  const Recipe& recipe_;
  std::mt19937_64 choices_;
  std::mt19937_64 data_;
  Steps steps_;
  std::vector<Tensor> pool_;
  std::vector<Tensor> leaves_;
  std::vector<Tensor> directions_;
  Tensor x_;
  std::ostringstream log_;
  Outcome outcome_;
};

}  // namespace

Outcome run(const Recipe& recipe) { return Program(recipe).run(); }

}  // namespace random_program
