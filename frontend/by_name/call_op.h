// The tables of ops at run time, for code that meets an op by its name, as an importer of models
// does.
#pragma once
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "weft/tensor.h"

namespace weft {

/// A `Scalar` stands for an integer, a float or a bool too, and `std::monostate` for None.
using OpValue = std::variant<std::monostate, Tensor, std::vector<Tensor>, Scalar,
                             std::vector<int64_t>, std::vector<double>, std::string, ScalarType,
                             Device, MemoryFormat, LayoutKind, Generator, TensorOptions>;
using OpKeywords = std::map<std::string, OpValue, std::less<>>;

/// In-place forms and other names for an op count too.
bool has_op(std::string_view name);
/// Whether `call_op` would find a row. It asks only the types of the arguments.
bool fits_op(std::string_view name, const std::vector<OpValue>& positional,
             const OpKeywords& keywords);

/// Calls the first row of that name which the arguments fit, with a method's tensor where its row
/// has `self`. A number may stand for a list of one, and None for a default. Gives each tensor of
/// the result, or a `Scalar` for a bool. Throws `Error`, showing the rows, if none fits.
std::vector<OpValue> call_op(std::string_view name, const std::vector<OpValue>& positional,
                             const OpKeywords& keywords = {});

}  // namespace weft
