#include "frontend/io/pytorch/torch_builder.h"

#include <algorithm>

#include "frontend/io/elements.h"
#include "frontend/io/pytorch/pickled_classes.h"
#include "frontend/ops/arguments.h"
#include "frontend/ops/shape/quantize.h"
#include "weft/functions.h"

namespace weft::io {
namespace {

using Kind = Pickled::Kind;

constexpr std::string_view kRebuildOldTensor = "torch._utils._rebuild_tensor";
constexpr std::string_view kRebuildFromCpu = "torch._utils._rebuild_device_tensor_from_cpu_tensor";
constexpr std::string_view kParameterClass = "torch.nn.parameter.Parameter";
constexpr auto kFunctions = std::to_array<std::string_view>(
    {kRebuildOldTensor, kRebuildTensor, kRebuildWithDtype, kRebuildSparse, kRebuildQuantized,
     kRebuildFromCpu, kRebuildParameter, kRebuildParameterWithState, kRebuildWithState,
     kParameterClass, kGetLayout});
// Any name in these modules may stand as a value, as a dtype does. Few can be called.
constexpr auto kModulesOfValues =
    std::to_array<std::string_view>({"torch", "torch.cuda", "torch.sparse", "torch.storage"});
constexpr size_t kMaxNameBytes = 255;

// The dtype of a class such as `torch.cuda.FloatStorage`, whose name ends in `ending`.
std::optional<ScalarType> dtype_of_class(std::string_view name, std::string_view ending) {
  if (!name.ends_with(ending) || name.starts_with("torch.sparse")) return std::nullopt;
  name.remove_suffix(ending.size());
  const auto* type =
      std::ranges::find(kTorchTypes, name.substr(name.rfind('.') + 1), &TorchType::first);
  return type == kTorchTypes.end() ? std::nullopt : std::optional(type->second);
}

bool is_true(const Items& items, size_t position) {
  return position < items.size() && items[position]->integer != 0;
}

// A tensor that was on the device that `source` was on.
Pickled beside(const Pickled& source, Tensor tensor) {
  return {.kind = Kind::kTensor, .text = source.text, .tensor = std::move(tensor)};
}

Tensor view_of(const Tensor& storage, Layout layout) {
  WEFT_CHECK(layout.numel() == 0 ||
                 layout_of(storage).offset + layout.end() <= impl_of(storage).capacity(),
             "a tensor of shape {} reaches past its storage", IntArrayRef(layout.sizes));
  layout.offset = layout.numel() == 0 ? 0 : layout_of(storage).offset + layout.offset;
  return make_alias(storage, std::move(layout), storage.scalar_type());
}

// (storage, offset, sizes, strides, ...)
Pickled view(const Items& arguments) {
  const Pickled& storage = item(arguments, 0, Kind::kTensor);
  return beside(storage, view_of(storage.tensor,
                                 checked_layout(integers(arguments, 2), integers(arguments, 3),
                                                item(arguments, 1, Kind::kInteger).integer)));
}

// (a view's four, requires grad, hooks, flags). A flag may conjugate or negate the view.
Pickled rebuild_tensor(const Items& arguments) {
  Pickled made = view(arguments);
  const Items flags =
      arguments.size() > 6 && arguments[6]->items.size() <= 4 ? arguments[6]->items : Items();
  for (size_t k = 0; k + 1 < flags.size(); k += 2) {
    if (flags[k + 1]->integer != 0)
      made.tensor = flags[k]->text == "conj" ? made.tensor.conj() : made.tensor.neg();
  }
  made.tensor.requires_grad_(is_true(arguments, 4));
  return made;
}

// (a view's four, (scheme, scale, zero point) or (scheme, scales, zero points, axis), ...)
Pickled rebuild_quantized(const Items& arguments) {
  Pickled made = view(arguments);
  const Items& quantizer = item(arguments, 4, Kind::kTuple).items;
  const std::string& scheme = item(quantizer, 0, Kind::kName).text;
  WEFT_CHECK(
      made.tensor.is_quantized() && (scheme == kPerTensorAffine || scheme == kPerChannelAffine),
      "it has a tensor that is quantised as {}, which weft lacks. Save its dequantize() instead.",
      in_quotes(scheme));
  if (scheme == kPerChannelAffine) {
    impl_of(made.tensor).quantizer = by_channel(
        item(quantizer, 1, Kind::kTensor).tensor, item(quantizer, 2, Kind::kTensor).tensor,
        item(quantizer, 3, Kind::kInteger).integer, made.tensor.sizes(), made.tensor.scalar_type());
    return made;
  }
  impl_of(made.tensor).quantizer = {item(quantizer, 1, Kind::kReal).real,
                                    item(quantizer, 2, Kind::kInteger).integer};
  return made;
}

ScalarType dtype_at(const Items& arguments, size_t position) {
  const std::string& name = item(arguments, position, Kind::kName).text;
  const auto* type = std::ranges::find(
      kDtypes, name, [](const DtypeDef& def) { return fmt::format("torch.{}", def.name); });
  WEFT_CHECK(type != kDtypes.end(), "weft has no dtype {}", in_quotes(name));
  return type->dtype;
}

// (a view's four, requires grad, hooks, dtype), over a storage of bytes.
Pickled rebuild_with_dtype(Items arguments) {
  Pickled storage = item(arguments, 0, Kind::kTensor);
  storage.tensor = storage.tensor.view(dtype_at(arguments, 6)).clone();
  arguments[0] = &storage;
  arguments.erase(arguments.begin() + 6);
  return rebuild_tensor(arguments);
}

// (layout, (indices, values, shape, is coalesced)), with two tensors of indices unless it is COO.
Pickled rebuild_sparse(const Items& arguments) {
  const std::string& layout = item(arguments, 0, Kind::kName).text;
  const Items& parts = item(arguments, 1, Kind::kTuple).items;
  const auto part = [&](size_t k) { return item(parts, k, Kind::kTensor).tensor; };
  if (layout == "torch.sparse_coo") {
    const Tensor made = sparse_coo_tensor(part(0), part(1), integers(parts, 2));
    return beside(*parts[1], is_true(parts, 3) ? made.coalesce() : made);
  }
  WEFT_CHECK(layout == "torch.sparse_csr" || layout == "torch.sparse_csc", "weft has no layout {}",
             in_quotes(layout));
  const auto make = layout.ends_with('r') ? sparse_csr_tensor : sparse_csc_tensor;
  const Tensor made = make(part(0), part(1), part(2), integers(parts, 3), {});
  return beside(*parts[2], made);
}

// (tensor, dtype, device, requires grad), from a device whose tensors have no storage.
Pickled rebuild_from_cpu(const Items& arguments) {
  const Pickled& data = item(arguments, 0, Kind::kTensor);
  return beside(
      data, data.tensor.detach().to(dtype_at(arguments, 1)).requires_grad_(is_true(arguments, 3)));
}

// (tensor, requires grad, ...)
Pickled parameter(const Items& arguments) {
  const Pickled data =
      arguments.empty() ? Pickled{.tensor = empty(0)} : item(arguments, 0, Kind::kTensor);
  Pickled made = beside(
      data, data.tensor.detach().requires_grad_(arguments.size() < 2 || is_true(arguments, 1)));
  made.tag = "parameter";
  return made;
}

}  // namespace

std::string TorchBuilder::known_name(std::string name) {
  const std::string_view module = std::string_view(name).substr(0, name.rfind('.'));
  if (std::ranges::count(kFunctions, name) != 0 ||
      (std::ranges::count(kModulesOfValues, module) != 0 && name.size() <= kMaxNameBytes))
    return name;
  WEFT_CHECK(!name.starts_with("torch._utils._rebuild_"),
             "it has a kind or dtype of tensor that weft lacks ({})", in_quotes(name));
  return PythonBuilder::known_name(std::move(name));
}

Pickled TorchBuilder::call(const std::string& name, const Items& arguments) {
  if (name == kRebuildTensor || name == kRebuildOldTensor) return rebuild_tensor(arguments);
  if (name == kRebuildQuantized) return rebuild_quantized(arguments);
  if (name == kRebuildWithDtype) return rebuild_with_dtype(arguments);
  if (name == kRebuildSparse) return rebuild_sparse(arguments);
  if (name == kRebuildFromCpu) return rebuild_from_cpu(arguments);
  if (name == kRebuildParameter || name == kParameterClass) return parameter(arguments);
  if (name == kGetLayout)
    return {.kind = Kind::kName, .text = known_name(item(arguments, 0, Kind::kText).text)};
  if (name == kRebuildWithState || name == kRebuildParameterWithState) {
    // (function, class, the function's arguments, attributes), or a parameter's three and those.
    WEFT_CHECK(arguments.size() == 4 && arguments[0]->text != kRebuildWithState,
               "its pickle is damaged: it describes a tensor wrongly");
    Pickled made = name == kRebuildParameterWithState
                       ? parameter(arguments)
                       : call(item(arguments, 0, Kind::kName).text, arguments[2]->items);
    PythonBuilder::set_state(made, *arguments[3]);
    return made;
  }
  // Before 0.4, a tensor started empty, and its state then said what it is a view of.
  if (arguments.empty() && (name == "torch.Tensor" || dtype_of_class(name, "Tensor")))
    return {.kind = Kind::kTensor,
            .tensor = empty(0, dtype_of_class(name, "Tensor").value_or(kFloat32))};
  return PythonBuilder::call(name, arguments);
}

// The state of an old tensor is a view's four. A parameter's may also be (requires grad, volatile,
// hooks), or (tensor, grad, hooks, requires grad, volatile).
void TorchBuilder::set_state(Pickled& object, const Pickled& state) {
  const size_t count = state.kind == Kind::kTuple ? state.items.size() : 0;
  if (object.kind != Kind::kTensor || count < 3) {
    PythonBuilder::set_state(object, state);
  } else if (count == 3) {
    object.tensor.requires_grad_(is_true(state.items, 0));
  } else {
    const bool requires_grad = count == 4 ? object.tensor.requires_grad() : is_true(state.items, 3);
    const Pickled data = count == 4 ? view(state.items) : item(state.items, 0, Kind::kTensor);
    object.tensor = data.tensor.detach().requires_grad_(requires_grad);
    object.text = data.text;
  }
}

// ("storage", its class, its key, its device, its count of elements), and before 0.4 perhaps
// (key, offset, count) for a part of it.
Pickled TorchBuilder::fetch(const Pickled& key) {
  WEFT_CHECK(item(key.items, 0, Kind::kText).text == "storage",
             "it holds a whole module. Save its state_dict() instead.");
  const std::string& type = item(key.items, 1, Kind::kName).text;
  const std::optional<ScalarType> dtype = dtype_of_class(type, "Storage");
  WEFT_CHECK(dtype, "it has a kind or dtype of tensor that weft lacks ({})", in_quotes(type));
  const std::string& name = item(key.items, 2, Kind::kText).text;
  const std::string& location = item(key.items, 3, Kind::kText).text;
  WEFT_CHECK(name.size() <= kMaxNameBytes && location.size() <= kMaxNameBytes,
             "its pickle is damaged: it describes a storage wrongly");
  const ScalarType stored = isQIntType(*dtype) ? dtype_def(*dtype).stored : *dtype;
  const int64_t count = item(key.items, 4, Kind::kInteger).integer;
  Tensor& whole = storages_[name];
  if (!whole.defined()) whole = make_(name, stored, count);
  // PyTorch lets tensors of any dtype share a storage that has no elements.
  if (whole.numel() == 0) whole = empty(0, stored);
  WEFT_CHECK(whole.scalar_type() == stored, "it has one storage as both {} and {}",
             whole.scalar_type(), stored);
  Tensor storage = make_alias(whole, layout_of(whole), *dtype);
  if (key.items.size() > 5 && key.items[5]->kind != Kind::kNone) {
    const Items& part = key.items[5]->items;
    storage = view_of(storage, checked_layout(item(part, 2, Kind::kInteger).integer, 1,
                                              item(part, 1, Kind::kInteger).integer));
  }
  return {.kind = Kind::kTensor, .text = location, .tensor = storage};
}

}  // namespace weft::io
