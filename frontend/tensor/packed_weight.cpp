#include "frontend/tensor/packed_weight.h"

#include "ir/graph/dequantize.h"
#include "weft/eval.h"

namespace weft {
namespace {

template <typename Result>
Result from_types(const std::vector<Tensor>& parts, Result (*rule)(std::span<const Type* const>)) {
  std::vector<Type> types;
  types.reserve(parts.size());
  std::vector<const Type*> pointers;
  pointers.reserve(parts.size());
  for (const Tensor& part : parts)
    pointers.push_back(&types.emplace_back(Type{part.scalar_type(), to_shape(part.sizes())}));
  return rule(pointers);
}

}  // namespace

int PackedWeight::bits() const { return from_types(parts, code_bits); }

Variable PackedWeight::dequantized() const {
  Variables operands;
  for (const Tensor& part : parts) operands.push_back(read_on(part, part.device()));
  return record_op({Op::kDequantize,
                    kFloat32,
                    {round_up(rows, kBandRows), round_up(columns, kBlockLength)},
                    RoutineOptions{}.with(RoutineOptions::kRoundsInput, rounds_input)},
                   operands);
}

Variable PackedWeight::elements(ScalarType dtype) const {
  return dequantized().view({{rows, columns}, {round_up(columns, kBlockLength), 1}}).cast(dtype);
}

bool PackedWeight::is_scaled_by_row() const {
  return parts.size() == 2 && parts[0].scalar_type() == kInt8 && parts[1].size(1) == 1;
}

bool shows_its_packing(const TensorImpl& impl) {
  const NodeRef& shown = impl.quantizer.packed->shown;
  return impl.storage->value() == shown && !impl.storage->is_shared();
}

Tensor make_packed(PackedWeight weight, ScalarType dtype) {
  WEFT_CHECK(!weight.parts.empty() && isFloatingType(dtype),
             "a packed weight needs parts and floats");
  const Dims sizes = hints(from_types(weight.parts, dequantized_type).shape);
  WEFT_CHECK(weight.rows > std::max<int64_t>(sizes[0] - kBandRows, 0) && weight.rows <= sizes[0] &&
                 weight.columns > sizes[1] - kBlockLength && weight.columns <= sizes[1],
             "parts for a matrix of {} do not make one of [{}, {}]", IntArrayRef(sizes),
             weight.rows, weight.columns);
  eval(weight.parts);
  const Variable elements = weight.elements(dtype);
  Tensor tensor = tensor_over(Ref<StorageImpl>::make(elements.value), elements.layout(), dtype);
  weight.shown = elements.value;
  impl_of(tensor).quantizer.packed = std::make_shared<const PackedWeight>(std::move(weight));
  return tensor;
}

Tensor repacked(const Tensor& tensor, Device device, ScalarType dtype) {
  PackedWeight weight = *packing_of(impl_of(tensor));
  for (Tensor& part : weight.parts) part = part.to(device);
  return make_alias(make_packed(std::move(weight), dtype), layout_of(tensor), dtype);
}

Tensor unpacked(const Tensor& tensor) {
  const TensorImpl& impl = any_impl_of(tensor);
  const PackedWeight* weight = packing_of(impl);
  if (weight == nullptr) return tensor;
  return make_tensor(weight->elements(impl.dtype).view(impl.layout).copy());
}

}  // namespace weft
