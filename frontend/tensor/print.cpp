#include "frontend/tensor/print.h"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "frontend/ops/sparse/forms.h"
#include "frontend/tensor/tensor_impl.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

constexpr std::string_view kOpening = "tensor(";
constexpr int64_t kGap = -1;

// One style and width for all the numbers shown.
class NumberFormat {
 public:
  NumberFormat(std::vector<Scalar> numbers, const PrintOptions& options)
      : precision_(options.precision) {
    // For floats, only the finite values other than 0 have a say.
    std::erase_if(numbers, [](const Scalar& x) {
      return x.isFloatingPoint() && (!std::isfinite(x.toDouble()) || !x.toBool());
    });
    double smallest = INFINITY;
    double largest = 0;
    for (const Scalar& number : numbers) {
      const double size = std::abs(number.toDouble());
      smallest = std::min(smallest, size);
      largest = std::max(largest, size);
      is_whole_ &= size == std::ceil(size);
    }
    is_scientific_ =
        options.scientific.value_or(largest / smallest > 1e3 || largest > 1e8 || smallest < 1e-4);
    for (const Scalar& number : numbers) width_ = std::max(width_, bare(number).size());
  }

  size_t width() const { return width_; }
  std::string padded(const Scalar& number) const {
    return fmt::format("{:>{}}", bare(number), width_);
  }

  std::string bare(const Scalar& number) const {
    if (number.isBoolean()) return number.toBool() ? "True" : "False";
    if (!number.isFloatingPoint()) return to_string(number);
    const double x = number.toDouble();
    if (std::isnan(x)) return "nan";
    if (is_scientific_) return fmt::format("{:.{}e}", x, precision_);
    return is_whole_ && std::isfinite(x) ? fmt::format("{:.0f}.", x)
                                         : fmt::format("{:.{}f}", x, precision_);
  }

 private:
  int precision_;
  bool is_whole_ = true;
  bool is_scientific_ = false;
  size_t width_ = 1;
};

class Printer {
 public:
  Printer(const Tensor& tensor, const PrintOptions& options, size_t indent)
      : indent_(static_cast<int64_t>(indent)),
        impl_(impl_of(tensor)),
        memory_(impl_.storage->memory("printing")),
        options_(options),
        real_(shown_parts(false), options),
        imag_(shown_parts(true), options) {}

  std::string nested(int64_t dim, int64_t place) const {
    const Layout& layout = impl_.layout;
    if (dim == layout.rank()) return element(place);
    const int64_t indent = indent_ + dim;
    const bool is_last = dim == layout.rank() - 1;
    const auto width = static_cast<int64_t>(real_.width() + 2 +
                                            (isComplexType(impl_.dtype) ? imag_.width() + 1 : 0));
    const int64_t per_line =
        is_last ? std::max<int64_t>(1, (options_.line_width - indent) / width) : 1;
    const std::string line_break =
        "," + std::string(std::max<int64_t>(1, layout.rank() - dim - 1), '\n') +
        std::string(indent + 1, ' ');
    std::string text = "[";
    int64_t count = 0;
    for (const int64_t index : shown_indices(dim)) {
      if (count > 0) text += count % per_line == 0 ? line_break : ", ";
      ++count;
      if (index == kGap) {
        text += is_last ? " ..." : "...";
      } else {
        text += nested(dim + 1, place + index * layout.strides[dim]);
      }
    }
    return text + "]";
  }

 private:
  std::vector<int64_t> shown_indices(int64_t dim) const {
    const int64_t size = impl_.layout.sizes[dim];
    const int64_t edge = options_.edge_items;
    const bool abridges =
        static_cast<double>(impl_.layout.numel()) > options_.threshold && size > 2 * edge;
    std::vector<int64_t> indices(abridges ? 2 * edge : size);
    for (int64_t k = 0; k < std::ssize(indices); ++k)
      indices[k] = abridges && k >= edge ? size - 2 * edge + k : k;
    if (abridges) indices.insert(indices.begin() + edge, kGap);
    return indices;
  }

  std::vector<Scalar> shown_parts(bool imaginary) const {
    std::vector<int64_t> places{impl_.layout.offset};
    for (int64_t dim = 0; dim < impl_.layout.rank(); ++dim) {
      std::vector<int64_t> deeper;
      for (const int64_t index : shown_indices(dim)) {
        if (index == kGap) continue;
        for (const int64_t place : places)
          deeper.push_back(place + index * impl_.layout.strides[dim]);
      }
      places = std::move(deeper);
    }
    std::vector<Scalar> parts;
    for (const int64_t place : places) {
      const Scalar x = load_scalar(memory_, impl_.dtype, place);
      parts.push_back(x.isComplex() ? Scalar(imaginary ? x.toComplexDouble().imag()
                                                       : x.toComplexDouble().real())
                                    : x);
    }
    return parts;
  }

  std::string element(int64_t place) const {
    const Scalar x = load_scalar(memory_, impl_.dtype, place);
    if (!x.isComplex()) return real_.padded(x);
    const std::string imag = imag_.bare(x.toComplexDouble().imag());
    return fmt::format("{}{}{}j", real_.padded(x.toComplexDouble().real()),
                       imag.starts_with('-') ? "" : "+", imag);
  }

  int64_t indent_;
  const TensorImpl& impl_;
  const void* memory_;
  const PrintOptions& options_;
  NumberFormat real_, imag_;
};

// What the numbers alone do not tell.
std::vector<std::string> suffixes(const Tensor& tensor) {
  std::vector<std::string> all;
  const ScalarType dtype = tensor.scalar_type();
  const bool is_empty = tensor.numel() == 0;
  if (!tensor.is_cpu()) all.push_back(fmt::format("device='{}'", tensor.device().str()));
  if (tensor.is_quantized() || is_sparse(tensor) || (is_empty && tensor.dim() != 1)) {
    all.push_back(
        fmt::format("size=({}{})", fmt::join(tensor.sizes(), ", "), tensor.dim() == 1 ? "," : ""));
  }
  if (is_sparse(tensor)) all.push_back(fmt::format("nnz={}", tensor._nnz()));
  const bool is_evident =
      dtype == kInt64 || dtype == kBool || dtype == natural_type(kComplexDouble);
  if (dtype != get_default_dtype() && (is_empty || !is_evident))
    all.push_back(fmt::format("dtype=weft.{}", dtype));
  if (const int64_t bits = tensor.packed_bits(); bits > 0)
    all.push_back(fmt::format("packed_bits={}", bits));
  if (const auto& channels = any_impl_of(tensor).quantizer.channels) {
    all.insert(all.end(), {"quantization_scheme=weft.per_channel_affine",
                           fmt::format("axis={}", channels->axis)});
  } else if (tensor.is_quantized()) {
    std::string scale = fmt::format("{}", tensor.q_scale());
    if (scale.find_first_of(".en") == std::string::npos) scale += ".0";
    all.insert(all.end(), {"quantization_scheme=weft.per_tensor_affine", "scale=" + scale,
                           fmt::format("zero_point={}", tensor.q_zero_point())});
  }
  if (is_sparse(tensor)) all.push_back(fmt::format("layout=weft.{}", layout_name(tensor.layout())));
  if (const auto node = tensor.grad_fn()) {
    all.push_back(fmt::format("grad_fn=<{}>", node->name()));
  } else if (tensor.requires_grad()) {
    all.emplace_back("requires_grad=True");
  }
  return all;
}

std::string elements_text(const Tensor& tensor, const PrintOptions& options, size_t indent) {
  if (tensor.numel() == 0) return "[]";
  const Tensor shown = on_host(tensor.is_quantized() ? tensor.dequantize() : tensor);
  return Printer(shown, options, indent).nested(0, shown.storage_offset());
}

std::string parts_text(const Tensor& sparse, const PrintOptions& options) {
  const auto part = [&](const char* name, const Tensor& x) {
    const std::string start = fmt::format("{}={}", name, kOpening);
    return start + elements_text(x, options, kOpening.size() + start.size()) + ")";
  };
  const SparsePattern& pattern = pattern_of(sparse);
  const bool is_csr = pattern.kind == kSparseCsr;
  const std::string gap = ",\n" + std::string(kOpening.size(), ' ');
  const std::string values = gap + part("values", listed_values(sparse));
  if (pattern.kind == kSparse) return part("indices", pattern.coordinates) + values + gap;
  return part(is_csr ? "crow_indices" : "ccol_indices", pattern.starts) + gap +
         part(is_csr ? "col_indices" : "row_indices", pattern.others) + values;
}

}  // namespace

std::string tensor_text(const Tensor& tensor, const PrintOptions& options) {
  if (!tensor.defined()) return "tensor(undefined)";
  std::string text(kOpening);
  text += is_sparse(tensor) ? parts_text(tensor, options)
                            : elements_text(tensor, options, kOpening.size());
  int64_t line_length = std::ssize(text) - static_cast<int64_t>(text.rfind('\n')) + 1;
  for (const std::string& suffix : suffixes(tensor)) {
    const bool wraps = line_length + std::ssize(suffix) + 2 > options.line_width;
    if (!text.ends_with(' ')) text += wraps ? ",\n" + std::string(kOpening.size(), ' ') : ", ";
    text += suffix;
    line_length = (wraps ? std::ssize(kOpening) : line_length + 2) + std::ssize(suffix);
  }
  return text + ')';
}

std::ostream& operator<<(std::ostream& out, const Scalar& number) {
  if (number.isBoolean()) return out << (number.toBool() ? "true" : "false");
  if (number.isComplex()) return out << number.toComplexDouble();
  return number.isFloatingPoint() ? out << number.toDouble() : out << to_string(number);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << tensor_text(tensor);
}

}  // namespace weft
