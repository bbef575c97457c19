// Tensors as text, in the form that PyTorch prints them in Python.
#include <algorithm>
#include <cmath>
#include <ostream>

#include "frontend/tensor_impl.h"
#include "ir/check.h"

namespace weft {
namespace {

constexpr int64_t kMaxUnabridged = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 80;
constexpr std::string_view kOpening = "tensor(";
constexpr int64_t kGap = -1;

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : memory_(impl_of(tensor).storage->memory()),
        layout_(layout_of(tensor)),
        dtype_(tensor.scalar_type()),
        abridges_(tensor.numel() > kMaxUnabridged) {
    if (tensor.numel() > 0) choose_format();
  }

  std::string text() const { return layout_.numel() == 0 ? "[]" : nested(0, layout_.offset); }

 private:
  enum class Style : uint8_t { kWhole, kFixed, kScientific };

  std::vector<int64_t> shown_indices(int64_t dim) const {
    const int64_t size = layout_.sizes[dim];
    std::vector<int64_t> indices;
    for (int64_t k = 0; k < size; ++k) {
      if (abridges_ && k == kEdgeItems && size > 2 * kEdgeItems) {
        indices.push_back(kGap);
        k = size - kEdgeItems;
      }
      indices.push_back(k);
    }
    return indices;
  }

  std::vector<int64_t> shown_places() const {
    std::vector<int64_t> places{layout_.offset};
    for (int64_t dim = 0; dim < layout_.rank(); ++dim) {
      std::vector<int64_t> deeper;
      for (const int64_t index : shown_indices(dim)) {
        if (index == kGap) continue;
        for (const int64_t place : places) deeper.push_back(place + index * layout_.strides[dim]);
      }
      places = std::move(deeper);
    }
    return places;
  }

  double real(int64_t place) const {
    return convert(load_element(memory_, dtype_, place), dtype_, kFloat64).as<double>();
  }

  // For floats, only the finite values other than 0 have a say.
  void choose_format() {
    std::vector<int64_t> places = shown_places();
    if (isFloatingType(dtype_)) {
      std::erase_if(places, [&](int64_t p) { return !std::isfinite(real(p)) || real(p) == 0; });
      double smallest = INFINITY;
      double largest = 0;
      for (const int64_t place : places) {
        smallest = std::min(smallest, std::abs(real(place)));
        largest = std::max(largest, std::abs(real(place)));
        if (real(place) != std::ceil(real(place))) style_ = Style::kFixed;
      }
      if (largest / smallest > 1e3 || largest > 1e8 || smallest < 1e-4) style_ = Style::kScientific;
    }
    for (const int64_t place : places) width_ = std::max(width_, element(place).size());
  }

  std::string element(int64_t place) const {
    const Literal value = load_element(memory_, dtype_, place);
    if (dtype_ == kBool) return value.as<bool>() ? "True" : "False";
    if (!isFloatingType(dtype_)) return literal_text(value, dtype_);
    const double x = real(place);
    if (std::isnan(x)) return "nan";
    if (style_ == Style::kScientific) return fmt::format("{:.4e}", x);
    return style_ == Style::kFixed || std::isinf(x) ? fmt::format("{:.4f}", x)
                                                    : fmt::format("{:.0f}.", x);
  }

  std::string nested(int64_t dim, int64_t place) const {
    if (dim == layout_.rank()) return fmt::format("{:>{}}", element(place), width_);
    const size_t indent = kOpening.size() + dim;
    const bool is_last = dim == layout_.rank() - 1;
    const size_t per_line = is_last ? std::max<size_t>(1, (kLineWidth - indent) / (width_ + 2)) : 1;
    const std::string line_break =
        "," + std::string(std::max<int64_t>(1, layout_.rank() - dim - 1), '\n') +
        std::string(indent + 1, ' ');
    std::string text = "[";
    size_t count = 0;
    for (const int64_t index : shown_indices(dim)) {
      if (count > 0) text += count % per_line == 0 ? line_break : ", ";
      ++count;
      if (index == kGap) {
        text += is_last ? " ..." : "...";
      } else {
        text += nested(dim + 1, place + index * layout_.strides[dim]);
      }
    }
    return text + "]";
  }

  const void* memory_;
  const Layout& layout_;
  ScalarType dtype_;
  bool abridges_;
  Style style_ = Style::kWhole;
  size_t width_ = 1;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "tensor(undefined)";
  std::string text = fmt::format("{}{}", kOpening, Printer(tensor).text());
  const ScalarType dtype = tensor.scalar_type();
  const bool is_empty = tensor.numel() == 0;
  if (is_empty && tensor.dim() != 1)
    text += fmt::format(", size=({})", fmt::join(tensor.sizes(), ", "));
  const bool is_evident = dtype == kFloat32 || (!is_empty && (dtype == kInt64 || dtype == kBool));
  if (!is_evident) text += fmt::format(", dtype={}", dtype);
  if (tensor.requires_grad()) text += ", requires_grad=True";
  return out << text << ')';
}

}  // namespace weft
