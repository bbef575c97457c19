// The classes and functions that a PyTorch file may name, for its reader and its writer.
#pragma once
#include <array>
#include <string_view>

#include "weft/scalar_type.h"

namespace weft::io {

/// A class whose instances are no more than their items.
struct PlainClass {
  /// How a pickle hands over the items.
  enum class Form : uint8_t {
    kArguments,  ///< `complex(1, 2)`
    kSequence,   ///< `set([1, 2])`
    kPairs,      ///< `Counter({1: 2})`, or item by item after the call
  };
  std::string_view name;
  std::string_view tag;  ///< In the structure.
  Form form;
};

inline constexpr auto kPlainClasses = std::to_array<PlainClass>({
    {"argparse.Namespace", "namespace", PlainClass::Form::kArguments},
    {"builtins.bytearray", "bytearray", PlainClass::Form::kArguments},
    {"builtins.complex", "complex", PlainClass::Form::kArguments},
    {"builtins.frozenset", "frozenset", PlainClass::Form::kSequence},
    {"builtins.set", "set", PlainClass::Form::kSequence},
    {"collections.Counter", "counter", PlainClass::Form::kPairs},
    {"collections.OrderedDict", "ordered_dict", PlainClass::Form::kPairs},
    {"numpy._core.multiarray.scalar", "numpy_scalar", PlainClass::Form::kArguments},
    {"numpy.dtype", "numpy_dtype", PlainClass::Form::kArguments},
    {"pathlib.PosixPath", "path", PlainClass::Form::kArguments},
    {"torch.Size", "size", PlainClass::Form::kSequence},
    {"torch.device", "device", PlainClass::Form::kArguments},
});

/// `Float` stands for `torch.FloatStorage` and `torch.FloatTensor`.
using TorchType = std::pair<std::string_view, ScalarType>;
inline constexpr auto kTorchTypes = std::to_array<TorchType>({{"Bool", kBool},
                                                              {"Byte", kUInt8},
                                                              {"Char", kInt8},
                                                              {"Short", kInt16},
                                                              {"Int", kInt32},
                                                              {"Long", kInt64},
                                                              {"Half", kFloat16},
                                                              {"BFloat16", kBFloat16},
                                                              {"Float", kFloat32},
                                                              {"Double", kFloat64},
                                                              {"ComplexFloat", kComplexFloat},
                                                              {"ComplexDouble", kComplexDouble},
                                                              {"QInt8", kQInt8},
                                                              {"QUInt8", kQUInt8},
                                                              {"QInt32", kQInt32},
                                                              {"Untyped", kUInt8}});

/// Protocol 2 has no bytes. It encodes text whose every letter is one byte.
inline constexpr std::string_view kEncode = "_codecs.encode";
inline constexpr std::string_view kEmptyArray = "numpy._core.multiarray._reconstruct";
inline constexpr std::string_view kGetLayout = "torch.serialization._get_layout";
inline constexpr std::string_view kPerTensorAffine = "torch.per_tensor_affine";
inline constexpr std::string_view kPerChannelAffine = "torch.per_channel_affine";
inline constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
/// For the dtypes that have no class of storage.
inline constexpr std::string_view kRebuildWithDtype = "torch._utils._rebuild_tensor_v3";
inline constexpr std::string_view kRebuildSparse = "torch._utils._rebuild_sparse_tensor";
inline constexpr std::string_view kRebuildQuantized = "torch._utils._rebuild_qtensor";
inline constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";
inline constexpr std::string_view kRebuildParameterWithState =
    "torch._utils._rebuild_parameter_with_state";
inline constexpr std::string_view kRebuildWithState = "torch._tensor._rebuild_from_type_v2";

}  // namespace weft::io
