// How modules print, which is as libtorch's do.
#include <map>
#include <ostream>
#include <typeindex>

#include "support/check.h"
#include "weft/factories.h"
#include "weft/nn.h"

namespace weft::nn {
namespace {

// A module's name and options: `Name(1, 2, a=3)`.
struct Line {
  template <size_t kCount>
  static std::string text(const ExpandingArray<kCount>& numbers) {
    return kCount == 1 ? text(numbers->front()) : text(IntArrayRef(numbers));
  }
  static std::string text(double number) { return fmt::format("{:g}", number); }
  static std::string text(const auto& value) { return fmt::format("{}", value); }

  Line& operator()(const auto& value) {
    items.push_back(text(value));
    return *this;
  }
  Line& operator()(const char* option, const auto& value, bool is_shown = true) {
    return is_shown ? (*this)(fmt::format("{}={}", option, text(value))) : *this;
  }

  std::string name;
  std::vector<std::string> items;
};

#define SHOW(option) (#option, o.option())
#define SHOW_UNLESS(option, usual) (#option, o.option(), !is_all(o.option(), usual))

template <size_t kCount>
bool is_all(const ExpandingArray<kCount>& numbers, int64_t usual) {
  return *numbers == *ExpandingArray<kCount>(usual);
}
bool is_all(int64_t number, int64_t usual) { return number == usual; }

template <size_t kDims>
void show(Line& line, const ConvOptions<kDims>& o) {
  constexpr std::array kModes{"kZeros", "kReflect", "kReplicate", "kCircular"};
  line(o.in_channels())(o.out_channels()) SHOW(kernel_size) SHOW(stride);
  line("padding", "'same'", o.padding().is_same)("padding", o.padding().sides,
                                                 !is_all(o.padding().sides, 0));
  line SHOW_UNLESS(dilation, 1) SHOW_UNLESS(groups, 1) SHOW_UNLESS(bias, 1);
  line("padding_mode", kModes.at(static_cast<size_t>(o.padding_mode())),
       o.padding_mode() != kZeros);
}
template <size_t kDims>
void show(Line& line, const ConvTransposeOptions<kDims>& o) {
  line(o.in_channels())(o.out_channels()) SHOW(kernel_size) SHOW(stride) SHOW_UNLESS(padding, 0);
  line SHOW_UNLESS(dilation, 1) SHOW_UNLESS(output_padding, 0) SHOW_UNLESS(groups, 1)
      SHOW_UNLESS(bias, 1);
}
template <size_t kDims>
void show(Line& line, const MaxPoolOptions<kDims>& o) {
  line SHOW(kernel_size) SHOW(stride) SHOW(padding) SHOW(dilation) SHOW(ceil_mode);
}
template <size_t kDims>
void show(Line& line, const PadOptions<kDims>& o) {
  line SHOW(padding)("value", o.value(), line.name.starts_with("Constant"));
}
void show(Line& line, const LinearOptions& o) {
  line SHOW(in_features) SHOW(out_features) SHOW(bias);
}
void show(Line& line, const BilinearOptions& o) {
  line SHOW(in1_features) SHOW(in2_features) SHOW(out_features) SHOW(bias);
}
void show(Line& line, const EmbeddingOptions& o) {
  line SHOW(num_embeddings)
      SHOW(embedding_dim)("padding_idx", o.padding_idx().value_or(0), o.padding_idx().has_value());
  line("max_norm", o.max_norm().value_or(0), o.max_norm().has_value())
      SHOW_UNLESS(scale_grad_by_freq, 0) SHOW_UNLESS(sparse, 0);
}
void show(Line& line, const LayerNormOptions& o) {
  line(IntArrayRef(o.normalized_shape())) SHOW(eps) SHOW(elementwise_affine);
}
void show(Line& line, const GroupNormOptions& o) {
  line(o.num_groups())(o.num_channels()) SHOW(eps) SHOW(affine);
}
void show(Line& line, const detail::OneOf<BatchNormOptions, InstanceNormOptions> auto& o) {
  const std::optional<double> momentum = o.momentum();
  line(o.num_features()) SHOW(eps)("momentum", momentum ? Line::text(*momentum) : "None")
      SHOW(affine) SHOW(track_running_stats);
}
void show(Line& line,
          const detail::OneOf<AvgPool1dOptions, AvgPool2dOptions, AvgPool3dOptions> auto& o) {
  line SHOW(kernel_size) SHOW(stride) SHOW(padding);
}
void show(Line& line,
          const detail::OneOf<AdaptiveAvgPool2dOptions, AdaptiveMaxPool2dOptions> auto& o) {
  line SHOW(output_size);
}
void show(Line& line, const FlattenOptions& o) { line SHOW(start_dim) SHOW(end_dim); }
void show(Line& line, const ReLUOptions& o) { line SHOW_UNLESS(inplace, 0); }
void show(Line& line, const LeakyReLUOptions& o) {
  line SHOW(negative_slope) SHOW_UNLESS(inplace, 0);
}
void show(Line& line, const ELUOptions& o) { line SHOW(alpha) SHOW_UNLESS(inplace, 0); }
void show(Line& line, const SoftplusOptions& o) { line SHOW(beta) SHOW(threshold); }
void show(Line& line, const HardtanhOptions& o) {
  line SHOW(min_val) SHOW(max_val) SHOW_UNLESS(inplace, 0);
}
void show(Line& line, const SoftmaxOptions& o) { line SHOW(dim); }
void show(Line& line, const DropoutOptions& o) { line SHOW(p) SHOW(inplace); }
void show(Line& line, const PReLUOptions& o) { line SHOW(num_parameters); }
void show(Line& line, const PixelShuffleOptions& o) { line SHOW(upscale_factor); }
void show(Line& line, const RNNOptions& o) {
  if (line.name.ends_with("Cell")) {
    line(o.input_size())(o.hidden_size()) SHOW_UNLESS(bias, 1);
    return;
  }
  line SHOW(input_size) SHOW(hidden_size) SHOW(num_layers) SHOW(bias) SHOW(batch_first)
      SHOW(dropout) SHOW(bidirectional) SHOW_UNLESS(proj_size, 0);
}

#undef SHOW
#undef SHOW_UNLESS

using Describe = std::function<Line(const Module&)>;

template <typename Impl>
std::pair<const std::type_index, Describe> row(const char* name) {
  return {typeid(Impl), [name](const Module& module) {
            Line line{name};
            if constexpr (requires(Impl impl) { show(line, impl.options); })
              show(line, static_cast<const Impl&>(module).options);
            return line;
          }};
}

// Any other of weft's modules shows only its name.
const std::map<std::type_index, Describe>& described() {
#define ROW(Name) row<Name##Impl>(#Name)
#define ROWS(Name) ROW(Name##1d), ROW(Name##2d), ROW(Name##3d)
  static const std::map<std::type_index, Describe> rows{ROW(Linear),
                                                        ROW(Bilinear),
                                                        ROWS(Conv),
                                                        ROWS(ConvTranspose),
                                                        ROW(Embedding),
                                                        ROW(LayerNorm),
                                                        ROW(GroupNorm),
                                                        ROWS(BatchNorm),
                                                        ROWS(InstanceNorm),
                                                        ROWS(MaxPool),
                                                        ROWS(AvgPool),
                                                        ROW(AdaptiveAvgPool2d),
                                                        ROW(AdaptiveMaxPool2d),
                                                        ROWS(ZeroPad),
                                                        ROWS(ConstantPad),
                                                        ROWS(ReflectionPad),
                                                        ROWS(ReplicationPad),
                                                        ROW(Flatten),
                                                        ROW(ReLU),
                                                        ROW(LeakyReLU),
                                                        ROW(ELU),
                                                        ROW(Softplus),
                                                        ROW(Hardtanh),
                                                        ROW(Softmax),
                                                        ROW(LogSoftmax),
                                                        ROW(Softmin),
                                                        ROW(Dropout),
                                                        ROW(Dropout2d),
                                                        ROW(PReLU),
                                                        ROW(PixelShuffle),
                                                        ROW(RNN),
                                                        ROW(GRU),
                                                        ROW(LSTM),
                                                        ROW(RNNCell),
                                                        ROW(GRUCell),
                                                        ROW(LSTMCell),
                                                        ROW(TransformerEncoder),
                                                        ROW(TransformerDecoder)};
#undef ROWS
#undef ROW
  return rows;
}

void print(std::ostream& out, const Module& module, const std::string& indent) {
  module.pretty_print(out);
  const auto children = module.named_children();
  if (children.is_empty()) return;
  out << "(\n";
  for (const auto& [name, child] : children) {
    out << indent << "  (" << name << "): ";
    print(out, *child, indent + "  ");
    out << '\n';
  }
  out << indent << ')';
}

}  // namespace

void Module::pretty_print(std::ostream& out) const {
  constexpr std::string_view kOurs = "weft::nn::";
  constexpr std::string_view kEnding = "Impl";
  Line line{name()};
  if (const auto found = described().find(typeid(*this)); found != described().end()) {
    line = found->second(*this);
  } else if (line.name.starts_with(kOurs) && line.name.ends_with(kEnding)) {
    line.name = line.name.substr(kOurs.size(), line.name.size() - kOurs.size() - kEnding.size());
  } else {
    out << line.name;
    return;
  }
  out << "torch::nn::" << line.name;
  if (children_.is_empty()) out << fmt::format("({})", fmt::join(line.items, ", "));
}

std::ostream& operator<<(std::ostream& out, const Module& module) {
  print(out, module, "");
  return out;
}

}  // namespace weft::nn
