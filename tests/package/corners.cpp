// Expressions whose meaning hangs on C++'s own types and overloads. Built against libtorch and
// against weft::torch, it prints the same.
#include <torch/torch.h>

#include <array>
#include <limits>
#include <optional>

namespace {

using torch::Tensor;
using torch::indexing::Ellipsis;
using torch::indexing::None;
using torch::indexing::Slice;
// `c10::complex` in libtorch, and `std::complex` in weft.
using Complex = decltype(torch::Scalar().toComplexDouble());

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr uint64_t kLargestUnsigned = std::numeric_limits<uint64_t>::max();

template <typename T>
  requires std::is_arithmetic_v<T>
void put(T number) {
  std::cout << ' ' << +number;
}
void put(const std::string& text) { std::cout << ' ' << text; }
void put(const Complex& number) { std::cout << ' ' << number.real() << ',' << number.imag(); }

void put(const Tensor& tensor) {
  if (!tensor.defined()) {
    put("undefined");
    return;
  }
  std::cout << " dtype " << static_cast<int>(tensor.scalar_type()) << ' ' << tensor.sizes()
            << (tensor.requires_grad() ? " requires_grad" : "")
            << (tensor.is_leaf() ? " leaf" : "");
  const Tensor flat = tensor.detach().reshape({-1});
  for (int64_t k = 0; k < flat.numel(); ++k) {
    if (flat.is_complex()) {
      put(flat[k].item<Complex>());
    } else {
      put(flat[k].item<double>());
    }
  }
}
void put(const std::tuple<Tensor, Tensor>& pair) {
  put(std::get<0>(pair));
  put(std::get<1>(pair));
}
void put(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) put(tensor);
}

void show(const std::string& label, const std::function<void()>& print_result) {
  std::cout << label << " ->";
  try {
    print_result();
  } catch (const std::exception&) {
    put("throws");
  }
  std::cout << '\n';
}
#define SHOW(...) show(#__VA_ARGS__, [&] { put(__VA_ARGS__); })

Tensor matrix() { return torch::tensor({{3.0, -1.0, 2.0}, {0.0, 5.0, -4.0}}); }

template <typename T>
void from_elements(const char* type, T one, T two) {
  std::cout << "Elements of " << type << '\n';
  SHOW(torch::tensor(one));
  SHOW(torch::tensor({one, two}));
  SHOW(torch::tensor({{one}, {two}}));
  SHOW(torch::tensor({one, two}, torch::kComplexDouble));
  SHOW(torch::full({1}, one));
  SHOW(torch::ones({1}, torch::kInt16) * two);
  // libtorch takes no container of bools or of 16-bit floats.
  if constexpr (!std::is_same_v<T, bool> && (std::is_arithmetic_v<T> || sizeof(T) > 2)) {
    const std::array<T, 2> array{one, two};
    SHOW(torch::tensor(at::ArrayRef<T>(array)));
    const std::vector<T> vector{one, two};
    SHOW(torch::tensor(vector));
    SHOW(torch::tensor(std::vector<T>()));
    SHOW(at::tensor(vector));
    SHOW(at::tensor(array));
    SHOW(at::tensor(one));
    SHOW(at::tensor({one, two}));
    SHOW(at::tensor(vector, at::kCPU));
    SHOW(at::tensor(one, at::kDouble));
  }
}

void from_data() {
  from_elements<bool>("bool", true, false);
  from_elements<uint8_t>("uint8_t", 1, 200);
  from_elements<int8_t>("int8_t", 1, -100);
  from_elements<int16_t>("int16_t", 1, -300);
  from_elements<int>("int", 1, -70);
  from_elements<int64_t>("int64_t", 1, -70);
  from_elements<float>("float", 0.5F, -2);
  from_elements<double>("double", 0.1, -2);
  from_elements<at::Half>("Half", 0.5F, -2.0F);
  from_elements<at::BFloat16>("BFloat16", 0.5F, -2.0F);
  from_elements<Complex>("complex", {1, 2}, {0, -1});
  SHOW(torch::tensor({}));
  SHOW(torch::tensor({300}, torch::kUInt8));
  SHOW(torch::tensor({1.9, -1.9}, torch::kInt32));
  SHOW(torch::tensor({1.0}, torch::requires_grad()));
  SHOW(torch::full({1}, kLargestUnsigned, torch::kFloat64));
  SHOW(torch::ones({1}) * kLargestUnsigned);
  SHOW(torch::ones({1}) * 1e300);
  SHOW(torch::arange(size_t{3}));
  SHOW(torch::arange(0, 1, 0.5));
  SHOW(torch::arange(2, torch::kCPU));
  SHOW(torch::linspace(0, 2, 3));
  SHOW(torch::eye(2, 0));
  SHOW(torch::zeros({}));
  SHOW(torch::zeros(0));
  SHOW(torch::zeros({0, 0}));
  SHOW(torch::randint(1, {2}));
  SHOW(torch::randint(0, 1, {2}));
  SHOW(torch::randperm(1));
  SHOW(torch::normal(0, 0, {2}));
  SHOW(torch::full_like(torch::arange(2), 1.5));
  SHOW(torch::constant_pad_nd(torch::tensor({Complex(1, 2)}), {1, 0}, Complex(0, 3)));
}

template <typename... Types>
void convert_to_each(const torch::Scalar& number) {
  (show("  to", [&] { put(number.to<Types>()); }), ...);
}

void conversions() {
  const std::vector<torch::Scalar> numbers{true,
                                           -1,
                                           127,
                                           128,
                                           255,
                                           256,
                                           -128,
                                           -129,
                                           -255,
                                           -256,
                                           int64_t{1} << 40,
                                           -0.5,
                                           1.9,
                                           255.5,
                                           0x1p31,
                                           -0x1p31,
                                           0x1p63,
                                           -0x1p63,
                                           1e300,
                                           kInfinity,
                                           kNan,
                                           kLargestUnsigned,
                                           Complex(2, 0),
                                           Complex(2, 1),
                                           std::numeric_limits<int64_t>::min()};
  for (const torch::Scalar& number : numbers) {
    SHOW(number.toComplexDouble());
    convert_to_each<bool, uint8_t, int8_t, int16_t, int, int64_t, uint32_t, uint64_t, float,
                    double>(number);
  }
  SHOW(torch::tensor(int64_t{1} << 40).item<int>());
  SHOW(torch::tensor(int64_t{1} << 40).item().toInt());
  SHOW(torch::tensor(kNan).item<int64_t>());
  SHOW(torch::tensor(1e300, torch::kFloat64).item<float>());
  SHOW(torch::tensor(Complex(1, 2)).item<double>());
  SHOW(static_cast<float>(torch::tensor(65504).item<at::Half>()));
  SHOW(static_cast<float>(torch::tensor(65505).item<at::Half>()));
  SHOW(static_cast<float>(torch::tensor(3.4e38).item<at::BFloat16>()));
  SHOW(matrix().item<float>());
  SHOW(*matrix().data_ptr<double>());
}

void subscripts() {
  const Tensor mask = matrix() > 0;
  const Tensor rows = torch::tensor({1, 0});
  const Tensor seven = torch::tensor(7.0);
  SHOW(matrix().index_put_({mask}, seven));
  SHOW(matrix().index_put_({mask}, 0));
  SHOW(matrix().index_put_({mask}, torch::arange(3.0)));
  SHOW(matrix().index_put_({rows, rows}, seven));
  SHOW(matrix().index_put_({rows, rows}, seven, true));
  SHOW(matrix().index_put_({rows}, torch::ones({1, 1, 3})));
  SHOW(matrix().index_put_({0}, seven));
  SHOW(matrix().index_put_({0, 1}, seven));
  SHOW(matrix().index_put_({Slice(), rows}, seven));
  SHOW(matrix().index_put({rows, rows}, seven));
  SHOW(matrix().index({mask}));
  SHOW(matrix().index({rows, rows}));
  SHOW(matrix().index({0}));
  SHOW(matrix().index({0, 0}));
  SHOW(matrix().index({true, "...", None}));
  SHOW(matrix().index({Ellipsis, Slice(0, None, 2)}));
  SHOW(matrix()[0][size_t{1}]);
  SHOW(matrix()[rows[0]]);
  SHOW(matrix()[0] = 1);
  SHOW(matrix()[0] = seven);
}

void overloads() {
  const Tensor x = matrix();
  SHOW(x.norm(0));
  SHOW(x.norm(0, 1));
  SHOW(x.norm(1, {0}, true));
  SHOW(torch::norm(x, 0));
  SHOW(torch::norm(x, 0, 1));
  SHOW(x.argsort(true));
  SHOW(x.argsort(true, 0));
  SHOW(x.argsort(true, 0, true));
  SHOW(x.argsort(0, true));
  SHOW(x.argsort(false));
  SHOW(torch::argsort(x, true, 0));
  SHOW(x.sort(0, true));
  SHOW(x.sort(true, 0, true));
  SHOW(x.var(false));
  SHOW(x.var(0));
  SHOW(x.var(1, false));
  SHOW(x.var(1, 2));
  SHOW(x.var({0, 1}, true, true));
  SHOW(x.var(1, torch::Scalar(2)));
  SHOW(x.std(1));
  SHOW(torch::std(x, 0));
  SHOW(x.sum(0));
  SHOW(x.sum({0}));
  SHOW(x.sum({0, 1}, true));
  SHOW(x.sum(torch::IntArrayRef()));
  SHOW(x.sum(torch::kFloat64));
  SHOW(x.amax({}, true));
  SHOW(x.any(0));
  SHOW(x.any(torch::IntArrayRef()));
  SHOW(x.all({0, 1}));
  SHOW(x.count_nonzero(torch::IntArrayRef{0}));
  SHOW(x.count_nonzero(torch::IntArrayRef()));
  SHOW(x.max(0));
  SHOW(x.argmax(0));
  SHOW(x.unsqueeze(0).squeeze(0));
  SHOW(x.unsqueeze(0).squeeze(torch::IntArrayRef()));
  SHOW(x.split(2, 1));
  SHOW(x.split({2, 1}, 1));
  SHOW(x.roll(1, 0));
  SHOW(x.repeat_interleave(2, 0));
  SHOW(x.clamp(0));
  SHOW(x.clamp(std::nullopt, 0));
  SHOW(x.clamp(std::optional<torch::Scalar>(0), std::optional<torch::Scalar>()));
  SHOW(x.clamp(x[0]));
  SHOW(x.div(2, "floor"));
  SHOW(x.round(0));
  SHOW(torch::where(x > 0, 1, 0));
  SHOW(torch::where(x > 0, x, 0));
  SHOW(torch::pow(2, x));
  SHOW(torch::linear(x, x, Tensor()));
  SHOW(x.to(torch::kCPU, true));
  SHOW(x.to(x.device(), torch::kInt32));
  SHOW(x.to(torch::dtype(torch::kInt32)));
  SHOW(x.to(x.options(), false, true, torch::MemoryFormat::Contiguous));
  SHOW(1 - x);
  SHOW(x % 2);
  SHOW(0 < x);
}

void views_made_with_gradients_off() {
  const Tensor weight = matrix().requires_grad_();
  Tensor row;
  Tensor own;
  {
    const torch::NoGradGuard no_grad;
    row = weight[0];
    own = weight[1];
    SHOW(weight.t()[1]);
    SHOW((weight * 2).t());
    SHOW(weight.detach().t());
    SHOW(weight.t().contiguous());
  }
  SHOW(row.grad_fn() == nullptr);
  SHOW(row * 2);
  SHOW(row.view({3, 1}));
  SHOW(row.add_(1));
  own.requires_grad_();
  (row * own).sum().backward();
  SHOW(std::vector{weight.grad(), row.grad(), own.grad()});
  weight.requires_grad_(false);
  SHOW(row);
}

struct Noting : torch::nn::Module {
  using Module::to;
  void to(torch::Dtype dtype, bool non_blocking) override {
    notes += "to,";
    Module::to(dtype, non_blocking);
  }
  void to(torch::Device device, bool non_blocking) override {
    notes += "move,";
    Module::to(device, non_blocking);
  }
  void to(torch::Device device, torch::Dtype dtype, bool non_blocking) override {
    notes += "both,";
    Module::to(device, dtype, non_blocking);
  }
  void zero_grad(bool set_to_none) override {
    notes += "zero_grad,";
    Module::zero_grad(set_to_none);
  }
  void train(bool on) override {
    notes += "train,";
    Module::train(on);
  }

  std::string notes;
  Tensor weight = register_parameter("weight", torch::ones({2}));
};

void modules() {
  const auto leaf = std::make_shared<Noting>();
  torch::nn::Module root;
  root.register_module("list", torch::nn::ModuleList(leaf));
  root.to(torch::kFloat16);
  root.to(torch::Device(torch::kCPU));
  root.to(torch::kCPU, torch::kFloat64);
  leaf->weight.sum().backward();
  const Tensor gradient = leaf->weight.grad();
  root.zero_grad(false);
  root.eval();
  SHOW(leaf->notes);
  SHOW(std::vector{leaf->weight, gradient});
  root.replace_module("list", std::make_shared<Noting>());
  SHOW(root.parameters());

  torch::nn::BatchNorm1d norm(3);
  norm(matrix());
  norm->options.track_running_stats(false);
  norm(matrix());
  SHOW(norm->buffers());
  norm->eval();
  SHOW(norm(matrix()).detach().round());
  norm->options.track_running_stats(true);
  torch::nn::LayerNorm layer(torch::nn::LayerNormOptions({2}));
  torch::nn::GroupNorm group(1, 2);
  for (const Tensor& weight : {norm->weight, layer->bias, group->weight})
    torch::nn::init::constant_(weight, 5);
  norm->reset_parameters();
  layer->reset_parameters();
  group->reset_parameters();
  SHOW(norm->buffers());
  SHOW(std::vector{norm->weight, layer->bias, group->weight});
}

}  // namespace

int main() try {
  std::cout.precision(5);
  from_data();
  conversions();
  subscripts();
  overloads();
  views_made_with_gradients_off();
  modules();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
