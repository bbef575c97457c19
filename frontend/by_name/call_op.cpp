#include "frontend/by_name/call_op.h"

#include <absl/container/inlined_vector.h>
#include <algorithm>
#include <forward_list>
#include <span>
#include <unordered_map>

#include "support/check.h"
#include "weft/functions.h"

namespace weft {
namespace {

// The types of scripts/op_table.py.
enum class Kind : uint8_t {
  kTensor,
  kTensors,
  kScalar,
  kOperand,
  kInt,
  kInts,
  kFloat,
  kBool,
  kStr,
  kDtype,
  kDevice,
  kFormat,
  kGenerator,
  kOptions,
};

struct Parameter {
  std::string_view name;
  Kind kind;
  bool takes_none, has_default;
};

template <typename T>
bool holds(const OpValue& value) {
  return std::holds_alternative<T>(value);
}

bool is_of_kind(const OpValue& value, Kind kind) {
  const auto* number = std::get_if<Scalar>(&value);
  switch (kind) {
    case Kind::kTensor: return holds<Tensor>(value);
    case Kind::kTensors: return holds<std::vector<Tensor>>(value);
    case Kind::kScalar: return number != nullptr;
    case Kind::kOperand: return number != nullptr || holds<Tensor>(value);
    case Kind::kInt: return number != nullptr && number->isIntegral(false);
    case Kind::kInts: return holds<std::vector<int64_t>>(value) || is_of_kind(value, Kind::kInt);
    case Kind::kFloat: return number != nullptr && !number->isComplex();
    case Kind::kBool: return number != nullptr && number->isBoolean();
    case Kind::kStr: return holds<std::string>(value);
    case Kind::kDtype: return holds<ScalarType>(value);
    case Kind::kDevice: return holds<Device>(value);
    case Kind::kFormat: return holds<MemoryFormat>(value);
    case Kind::kGenerator: return holds<Generator>(value);
    case Kind::kOptions: return holds<TensorOptions>(value);
  }
  return false;
}

// Each parameter's value, already known to be of its kind; null if it was not given, or is None.
struct Slots {
  template <typename T>
  T get(size_t slot) const {
    const OpValue& value = *values[slot];
    if constexpr (std::is_same_v<T, Operand>) {
      return holds<Tensor>(value) ? T(std::get<Tensor>(value)) : T(std::get<Scalar>(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      return std::get<Scalar>(value).to<T>();
    } else if constexpr (std::is_same_v<T, TensorList>) {
      return std::get<std::vector<Tensor>>(value);
    } else if constexpr (std::is_same_v<T, IntArrayRef>) {
      if (!holds<Scalar>(value)) return std::get<std::vector<int64_t>>(value);
      return lone_numbers.emplace_front(std::get<Scalar>(value).toLong());
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return std::get<std::string>(value);
    } else {
      return std::get<T>(value);
    }
  }
  template <typename T>
  T get_or(size_t slot, const T& fallback) const {
    return values[slot] != nullptr ? get<T>(slot) : fallback;
  }
  template <typename T>
  auto optional(size_t slot) const {
    using Optional =
        std::conditional_t<std::is_same_v<T, IntArrayRef>, OptionalIntArrayRef, std::optional<T>>;
    return values[slot] != nullptr ? Optional(get<T>(slot)) : Optional(std::nullopt);
  }

  absl::InlinedVector<const OpValue*, 10> values;
  mutable std::forward_list<int64_t> lone_numbers;
};

std::vector<OpValue> results(const Tensor& tensor) { return {tensor}; }
std::vector<OpValue> results(bool answer) { return {Scalar(answer)}; }
std::vector<OpValue> results(const std::vector<Tensor>& parts) {
  return {parts.begin(), parts.end()};
}
template <typename... Parts>
std::vector<OpValue> results(const std::tuple<Parts...>& parts) {
  return std::apply([](const Parts&... each) { return std::vector<OpValue>{each...}; }, parts);
}

struct Row {
  std::string_view name;
  std::initializer_list<Parameter> parameters;
  std::vector<OpValue> (*call)(const Slots&);
};

const std::initializer_list<Row> kRows = {
#include "frontend/by_name/generated/rows.inc"
};

std::optional<Slots> match(const Row& row, const std::vector<OpValue>& positional,
                           const OpKeywords& keywords) {
  Slots slots;
  size_t unused = positional.size() + keywords.size();
  for (const Parameter& parameter : row.parameters) {
    const OpValue* value = nullptr;
    if (slots.values.size() < positional.size()) {
      value = &positional[slots.values.size()];
    } else if (const auto named = keywords.find(parameter.name); named != keywords.end()) {
      value = &named->second;
    }
    const bool is_none = value != nullptr && holds<std::monostate>(*value);
    if (value == nullptr ? !parameter.has_default
                         : !(is_none ? parameter.takes_none || parameter.has_default
                                     : is_of_kind(*value, parameter.kind)))
      return std::nullopt;
    unused -= value != nullptr ? 1 : 0;
    slots.values.push_back(is_none ? nullptr : value);
  }
  return unused == 0 ? std::optional(std::move(slots)) : std::nullopt;
}

std::span<const Row* const> rows_named(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, std::vector<const Row*>> rows;
    for (const Row& row : kRows) rows[row.name].push_back(&row);
    return rows;
  }();
  const auto found = index.find(name);
  return found == index.end() ? std::span<const Row* const>() : found->second;
}

}  // namespace

bool has_op(std::string_view name) { return !rows_named(name).empty(); }

bool fits_op(std::string_view name, const std::vector<OpValue>& positional,
             const OpKeywords& keywords) {
  return std::ranges::any_of(rows_named(name), [&](const Row* row) {
    return match(*row, positional, keywords).has_value();
  });
}

std::vector<OpValue> call_op(std::string_view name, const std::vector<OpValue>& positional,
                             const OpKeywords& keywords) {
  for (const Row* row : rows_named(name)) {
    if (const std::optional<Slots> slots = match(*row, positional, keywords))
      return row->call(*slots);
  }
  WEFT_CHECK(has_op(name), "there is no op named {:?}", name);
  std::string tried;
  for (const Row* row : rows_named(name))
    tried += fmt::format("\n  {}({})", name,
                         comma_separated(row->parameters, std::mem_fn(&Parameter::name)));
  WEFT_FAIL("{}: the arguments fit none of:{}", name, tried);
}

}  // namespace weft
