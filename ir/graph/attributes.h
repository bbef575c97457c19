// What an op is given besides its operands. Its row in the op table says which of these it takes,
// or else a `Literal`, a `Window` or `ConvDims`.
#pragma once
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/check.h"

namespace weft {

/// A set of dims fits in a word, so an op along dims takes only the first 64.
using Axes = uint64_t;
inline constexpr int kMaxAxes = 64;
inline Axes axis_bit(int64_t dim) {
  WEFT_CHECK(dim < kMaxAxes, "cannot work along dim {}; the limit is {} dims", dim, kMaxAxes);
  return Axes{1} << dim;
}
constexpr bool has_axis(Axes axes, size_t dim) { return dim < kMaxAxes && (axes >> dim & 1) != 0; }

/// A routine's switches.
struct RoutineOptions {
  enum Flag : uint8_t {
    kComplex = 1,       ///< The last dim of each matrix holds its real and imaginary parts.
    kUpper = 2,         ///< The upper triangle is read, and not the lower.
    kUnitDiagonal = 4,  ///< The diagonal is taken to be ones.
    kNoVectors = 8,     ///< A decomposition's orthogonal factors are not wanted, and are empty...
    kFull = 16,         ///< ...or are wanted square.
    kCausal = 32,       ///< A query attends to no key that is further along than itself.
    kRoundsInput = 64,  ///< Inputs may be rounded: to integers for a dequantised matrix, else TF32.
  };
  /// In IR text, in the order of their bits.
  static constexpr std::array<std::string_view, 7> kNames{
      "complex", "upper", "unit_diagonal", "no_vectors", "full", "causal", "rounds_input"};
  unsigned bits = 0;

  bool has(Flag flag) const { return (bits & flag) != 0; }
  RoutineOptions with(Flag flag, bool is_on = true) const {
    return {is_on ? bits | flag : bits & ~unsigned{flag}};
  }
};
/// `, complex, upper`, or nothing.
std::string to_string(RoutineOptions options);

struct ResultNumber {
  int value = 0;
};

/// The class of exception that a failed check raises.
enum class ErrorKind : uint8_t { kError, kIndexError, kLinAlgError };
[[noreturn]] void raise_error(ErrorKind kind, const std::string& message);

/// What a data check says when it fails. In `message`, {0} is the bad element and {1} the limit.
struct Complaint {
  const char* message;
  ErrorKind kind = ErrorKind::kError;

  std::string about(int64_t element, int64_t limit) const {
    return fmt::format(fmt::runtime(message), element, limit);
  }
};

/// What a `checked` node's witness holds when all is well.
inline constexpr int64_t kNothingFound = INT64_MIN;
/// IR text does not keep complaints.
inline constexpr Complaint kUnknownComplaint{"the element {0} is not allowed"};

/// Both pointers are to static data.
struct Check {
  const Complaint* complaint = &kUnknownComplaint;
  const char* blamed_op = "checked";
  int64_t limit = 0;
};

}  // namespace weft
