// Matching a call's arguments to a row of the tables, by PyTorch's rules.
#pragma once
#include <array>
#include <span>

#include "frontend/python/objects.h"
#include "ir/layout.h"

namespace weft::python {

/// The types of scripts/op_table.py. A shape is `ints` that a lone number cannot stand for.
enum class Kind : uint8_t {
  kTensor,
  kTensors,
  kScalar,
  kOperand,
  kInt,
  kInts,
  kShape,
  kFloat,
  kBool,
  kStr,
  kDtype,
  kDevice,
  kFormat,
  kGenerator,
  kObject,
};

struct Parameter {
  const char* name;
  Kind kind;
  bool takes_none;
  bool has_default;
  bool is_variadic;
  bool is_keyword_only;
};

/// A call as Python's vectorcall protocol gives it.
struct Call {
  std::span<PyObject* const> positional;
  std::span<PyObject* const> keyword_names;
  PyObject* const* keyword_values;
};

/// Each parameter's object, already known to be of its kind.
class Arguments {
 public:
  Arguments() = default;
  /// For a row with just these two parameters, which they are known to fit.
  Arguments(nb::handle first, nb::handle second) {
    slots_[0] = first;
    slots_[1] = second;
  }

  /// False if the call does not fit. The keyword numbered `skipped`, if any, is not the op's.
  bool match(std::span<const Parameter> parameters, const Call& call,
             std::optional<size_t> skipped);

  template <typename T>
  std::conditional_t<std::is_same_v<T, Tensor>, const Tensor&, T> get(size_t slot) const;
  template <typename T>
  T get_or(size_t slot, T fallback) const {
    return slots_[slot].is_valid() ? get<T>(slot) : std::move(fallback);
  }
  template <typename T>
  std::optional<T> optional(size_t slot) const {
    if (!slots_[slot].is_valid() || slots_[slot].is_none()) return std::nullopt;
    return get<T>(slot);
  }

  struct OptionalInts {
    std::optional<Dims> dims;
    operator OptionalIntArrayRef() const {
      return dims ? OptionalIntArrayRef(*dims) : std::nullopt;
    }
  };
  OptionalInts ints_or_none(size_t slot) const { return {optional<Dims>(slot)}; }
  Dims ints_or(size_t slot, IntArrayRef fallback) const;
  /// From the five slots that start with `dtype`.
  TensorOptions options(size_t first) const;

 private:
  // As many as the longest row has.
  static constexpr size_t kMaxParameters = 15;
  std::array<nb::handle, kMaxParameters> slots_;
  nb::object gathered_;  // The loose items of a variadic parameter.
};

inline bool is_operand(nb::handle object) {
  return tensor_in(object) != nullptr || number_in(object);
}
/// A Python or NumPy integer, or a tensor of one; not a bool.
bool is_integer(nb::handle object);
int64_t to_integer(nb::handle object);
Dims to_integers(nb::handle object);

#define WEFT_PYTHON_ARGUMENT(T) \
  template <>                   \
  T Arguments::get<T>(size_t slot) const;
template <>
const Tensor& Arguments::get<Tensor>(size_t slot) const;
WEFT_PYTHON_ARGUMENT(std::vector<Tensor>)
WEFT_PYTHON_ARGUMENT(Scalar)
WEFT_PYTHON_ARGUMENT(Operand)
WEFT_PYTHON_ARGUMENT(int64_t)
WEFT_PYTHON_ARGUMENT(Dims)
WEFT_PYTHON_ARGUMENT(double)
WEFT_PYTHON_ARGUMENT(bool)
WEFT_PYTHON_ARGUMENT(std::string_view)
WEFT_PYTHON_ARGUMENT(ScalarType)
WEFT_PYTHON_ARGUMENT(Device)
WEFT_PYTHON_ARGUMENT(MemoryFormat)
WEFT_PYTHON_ARGUMENT(Generator)
WEFT_PYTHON_ARGUMENT(nb::handle)
#undef WEFT_PYTHON_ARGUMENT

}  // namespace weft::python
