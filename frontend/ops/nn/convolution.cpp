// Convolution. A transposed one is the gradient of an ordinary one by its input.
#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/ops/nn/sliding.h"

namespace weft {
namespace {

// `b` is the filters, and `sizes` is the result's shape.
Variable convolve(Op op, const Variable& a, const Variable& b, const Dims& sizes,
                  const ConvDims& conv_dims) {
  if (!a.is_complex) {
    WEFT_CHECK(a.dtype() != kBool, "not defined for bool");
    return record_op({op, a.dtype(), sizes, conv_dims}, {&a, &b});
  }
  const auto part = [&](const Variable& x, const Variable& w) {
    return convolve(op, x, w, sizes, conv_dims);
  };
  return make_complex(part(a.real(), b.real()) - part(a.imag(), b.imag()),
                      part(a.real(), b.imag()) + part(a.imag(), b.real()));
}

class Convolution {
 public:
  Convolution(int64_t rank, const Tensor& input, const Tensor& weight, IntArrayRef stride,
              IntArrayRef dilation, int64_t groups)
      : input_(input),
        weight_(weight),
        has_batch_(check_images(input, rank)),
        strides_(per_dim("stride", stride, rank, 1)),
        dilations_(per_dim("dilation", dilation, rank, 1)),
        groups_(groups) {
    WEFT_CHECK(weight.dim() == rank + 2, "the weight has shape {}, but must have {} dims",
               weight.sizes(), rank + 2);
    WEFT_CHECK(groups > 0 && weight.size(0) >= groups && weight.size(0) % groups == 0,
               "{} groups do not divide the first dim of the weight, {}", groups, weight.sizes());
    per_dim("kernel size", weight.sizes().slice(2), rank, 1);
    check_same_dtype(input, weight);
  }

  Tensor forward(IntArrayRef padding, const std::optional<Tensor>& bias) const {
    const Dims sides = per_dim("padding", padding, rank(), 0);
    return forward(sides, sides, bias);
  }

  Tensor forward(std::string_view padding, const std::optional<Tensor>& bias) const {
    WEFT_CHECK(padding == "same" || padding == "valid",
               R"(the padding is "{}"; it must be "same", "valid" or numbers)", padding);
    Dims before(rank(), 0);
    Dims after = before;
    for (int64_t k = 0; k < rank() && padding == "same"; ++k) {
      WEFT_CHECK(strides_[k] == 1, R"(the padding "same" needs a stride of 1)");
      before[k] = (span(k) - 1) / 2;
      after[k] = span(k) - 1 - before[k];
    }
    return forward(before, after, bias);
  }

  Tensor transposed(IntArrayRef padding, IntArrayRef output_padding,
                    const std::optional<Tensor>& bias) const {
    const Dims sides = per_dim("padding", padding, rank(), 0);
    const Dims extra = per_dim("output padding", output_padding, rank(), 0);
    ConvDims conv_dims;
    for (int64_t k = 0; k < rank(); ++k) {
      WEFT_CHECK(extra[k] < std::max(strides_[k], dilations_[k]),
                 "the output padding {} must be less than the stride or the dilation",
                 output_padding);
      WEFT_CHECK(extent(k) <= kMaxElements / strides_[k], "the result would be too large");
      const int64_t size = (extent(k) - 1) * strides_[k] + span(k) - 2 * sides[k] + extra[k];
      WEFT_CHECK(size > 0, "the padding {} leaves nothing of the result", padding);
      conv_dims.push_back(
          {size, weight_.size(k + 2), extent(k), strides_[k], dilations_[k], sides[k]});
    }
    return run(Op::kConvInput, conv_dims, bias);
  }

 private:
  // On a GPU, halves go to the tensor cores as they are, and the sums are rounded before the bias.
  static Tensor operand(const Tensor& x) { return x.is_cuda() && !x.is_complex() ? x : widen(x); }

  int64_t rank() const { return std::ssize(strides_); }
  int64_t extent(int64_t k) const { return input_.size(k - rank()); }
  int64_t span(int64_t k) const { return (weight_.size(k + 2) - 1) * dilations_[k] + 1; }

  Tensor forward(const Dims& before, const Dims& after, const std::optional<Tensor>& bias) const {
    ConvDims conv_dims;
    for (int64_t k = 0; k < rank(); ++k) {
      const int64_t room = extent(k) + before[k] + after[k] - span(k);
      WEFT_CHECK(room >= 0,
                 "the kernel spans {} elements, but the padded input of shape {} has only {}",
                 span(k), input_.sizes(), room + span(k));
      conv_dims.push_back({extent(k), weight_.size(k + 2), room / strides_[k] + 1, strides_[k],
                           dilations_[k], before[k]});
    }
    return run(Op::kConv, conv_dims, bias);
  }

  Tensor run(Op op, const ConvDims& conv_dims, const std::optional<Tensor>& bias) const {
    const Dims filters = hints(with_each({groups_, weight_.size(0) / groups_, weight_.size(1)},
                                         conv_dims, &ConvDim::taps));
    const bool is_forward = op == Op::kConv;
    const int64_t inputs = filters[is_forward ? 2 : 1];
    const int64_t outputs = filters[is_forward ? 1 : 2];
    WEFT_CHECK(
        input_.size(-rank() - 1) == groups_ * inputs,
        "a weight of shape {} in {} groups takes {} channels, but the input of shape {} has {}",
        weight_.sizes(), groups_, groups_ * inputs, input_.sizes(), input_.size(-rank() - 1));
    const int64_t batch = has_batch_ ? input_.size(0) : 1;
    const auto from = is_forward ? &ConvDim::size : &ConvDim::count;
    const auto to = is_forward ? &ConvDim::count : &ConvDim::size;
    const Dims sizes = hints(with_each({batch, groups_ * outputs}, conv_dims, to));
    check_sizes(sizes);
    Variable result =
        convolve(op,
                 read(operand(input_))
                     .reshape(hints(with_each({batch, groups_, inputs}, conv_dims, from))),
                 read(operand(weight_)).reshape(filters),
                 hints(with_each({batch, groups_, outputs}, conv_dims, to)), conv_dims)
            .reshape(sizes);
    if (is_given(bias)) {
      WEFT_CHECK(bias->sizes() == IntArrayRef(sizes[1]),
                 "the bias has shape {}, but there are {} output channels", bias->sizes(),
                 sizes[1]);
      check_same_dtype(input_, *bias);
      Layout spread{sizes, Dims(sizes.size(), 0)};
      spread.strides[1] = 1;
      const Tensor addend = widen(*bias);
      result = result.cast(addend.scalar_type()) + read(addend).view(spread);
    }
    result = result.cast(input_.scalar_type());
    if (!has_batch_) return make_tensor(result, Layout::contiguous(IntArrayRef(sizes).slice(1)));
    const MemoryFormat own = input_.suggest_memory_format();
    return make_tensor(result, copy_layout(result.layout(), own == MemoryFormat::Contiguous
                                                                ? weight_.suggest_memory_format()
                                                                : own));
  }

  const Tensor& input_;
  const Tensor& weight_;
  bool has_batch_;
  Dims strides_, dilations_;
  int64_t groups_;
};

}  // namespace

#define WEFT_CONVOLUTIONS(rank)                                                                 \
  Tensor NnOps::conv##rank##d(const Tensor& self, const Tensor& weight,                         \
                              const std::optional<Tensor>& bias, IntArrayRef stride,            \
                              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {      \
    return Convolution(rank, self, weight, stride, dilation, groups).forward(padding, bias);    \
  }                                                                                             \
  Tensor NnOps::conv##rank##d(const Tensor& self, const Tensor& weight,                         \
                              const std::optional<Tensor>& bias, IntArrayRef stride,            \
                              std::string_view padding, IntArrayRef dilation, int64_t groups) { \
    return Convolution(rank, self, weight, stride, dilation, groups).forward(padding, bias);    \
  }                                                                                             \
  Tensor NnOps::conv_transpose##rank##d(const Tensor& self, const Tensor& weight,               \
                                        const std::optional<Tensor>& bias, IntArrayRef stride,  \
                                        IntArrayRef padding, IntArrayRef output_padding,        \
                                        int64_t groups, IntArrayRef dilation) {                 \
    return Convolution(rank, self, weight, stride, dilation, groups)                            \
        .transposed(padding, output_padding, bias);                                             \
  }
WEFT_CONVOLUTIONS(1)
WEFT_CONVOLUTIONS(2)
WEFT_CONVOLUTIONS(3)
#undef WEFT_CONVOLUTIONS

}  // namespace weft
