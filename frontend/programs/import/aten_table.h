// The table from ATen's names to weft's ops. Most ops are spelled alike in both, and are found in
// weft's own tables (by_name/call_op.h). The rows here are for the rest.
#pragma once
#include <functional>

#include "frontend/by_name/call_op.h"
#include "frontend/composite/composite.h"

namespace weft::aten {

using Values = std::vector<OpValue>;

/// An op that is ready for the arguments of one node.
using BoundOp = std::function<Values(Values positional, OpKeywords keywords)>;
/// `target` is such as `aten.add.Tensor` or `_operator.mul`. Only the types of the arguments count.
/// It gives null if weft lacks the op, or that form of it.
BoundOp bind(std::string_view target, const Values& positional, const OpKeywords& keywords);
/// Whether weft has any form of it.
bool has_target(std::string_view target);

struct Row {
  /// With spaces between them. One with an overload, `view.dtype`, goes before the bare `view`.
  std::string_view names;
  /// ATen's names, in its order: `self dim=1 weight`. With no default, what is left out is None.
  std::string_view parameters;
  std::function<Values(const Values&)> call;
};

// Each is in the file of that name.
std::vector<Row> tensor_rows();
std::vector<Row> layer_rows();
std::vector<Row> gradient_rows();
std::vector<Row> number_rows();

// The types that a row's function may take, besides those of `OpValue` and plain numbers.
using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;
template <typename T>
using Maybe = std::optional<T>;
struct Ignored {};

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
T take(const OpValue& value) {
  const auto* number = std::get_if<Scalar>(&value);
  if constexpr (std::same_as<T, Ignored>) {
    return {};
  } else if constexpr (kIsOptional<T>) {
    return std::holds_alternative<std::monostate>(value) ? T()
                                                         : T(take<typename T::value_type>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return take<Scalar>(value).to<T>();
  } else {
    if constexpr (std::same_as<T, Ints>) {
      if (number != nullptr) return {number->toLong()};
    }
    // A list of whole numbers, or an empty one, does not say what it is a list of.
    if constexpr (std::same_as<T, Floats> || std::same_as<T, Tensors>) {
      const auto* whole = std::get_if<Ints>(&value);
      if (whole != nullptr && whole->empty()) return {};
      if constexpr (std::same_as<T, Floats>) {
        if (whole != nullptr) return {whole->begin(), whole->end()};
      }
    }
    WEFT_CHECK_AS(TypeError, std::holds_alternative<T>(value),
                  "an argument is missing, or of the wrong type");
    return std::get<T>(value);
  }
}

/// One value for each result. An undefined tensor stands for None.
inline Values give(const Tensor& tensor) { return {tensor}; }
inline Values give(const Scalar& number) { return {number}; }
inline Values give(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }
inline Values give(Values values) { return values; }
template <typename... Parts>
Values give(const std::tuple<Parts...>& parts) {
  return std::apply([](const Parts&... each) { return Values{each...}; }, parts);
}

template <typename Result, typename... Parameters, size_t... kPlaces>
Values call_with(Result (*function)(Parameters...), const Values& given,
                 std::index_sequence<kPlaces...> /*places*/) {
  return give(function(take<std::decay_t<Parameters>>(given[kPlaces])...));
}

/// The function takes the first of the parameters. Any others change nothing.
template <typename Result, typename... Parameters>
Row row(std::string_view names, std::string_view parameters, Result (*function)(Parameters...)) {
  return {names, parameters, [function](const Values& given) {
            return call_with(function, given, std::index_sequence_for<Parameters...>());
          }};
}
Row row(std::string_view names, std::string_view parameters, const auto& lambda) {
  return row(names, parameters, +lambda);
}

// What the rows of several files share.
Tensor convolution(const Tensor& x, const Tensor& weight, const Maybe<Tensor>& bias,
                   const Ints& stride, const Ints& padding, const Ints& dilation, bool transposed,
                   const Ints& output_padding, int64_t groups);
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const Maybe<Tensor>& mask, bool is_causal, Maybe<double> scale);
/// The scales of the spatial dims are all given, or none is.
Tensor upsample(const Tensor& x, const Ints& size, const std::vector<Maybe<double>>& scales,
                const char* mode, bool align_corners = false, bool antialias = false);
/// Weight normalisation.
Tensor with_norms(const Tensor& directions, const Tensor& norms);
Tensor sample_grid(const Tensor& x, const Tensor& grid, size_t mode, size_t padding,
                   bool align_corners);

}  // namespace weft::aten
