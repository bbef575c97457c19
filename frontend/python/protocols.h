// What Python's own protocols need of a tensor: subscripts, lengths, copies and text.
#pragma once
#include "frontend/python/objects.h"
#include "frontend/tensor/print.h"

namespace weft::python {

std::vector<indexing::TensorIndex> to_indices(nb::handle key);
int64_t length_of(const Tensor& tensor);
int64_t as_index(const Tensor& tensor);
/// The same view of a copy of the tensor's storage, outside autograd. The dictionary `copies`
/// remembers each storage, so tensors that share one get one copy.
Tensor in_copied_storage(const Tensor& tensor, nb::handle copies);
/// A vector of all the storage's elements.
Tensor whole_storage(const Tensor& tensor);
/// What `Tensor(...)` makes: from data or from sizes.
Tensor construct(nb::handle given, ScalarType dtype);
/// The dtype that one such as `FloatTensor` makes.
ScalarType dtype_of_constructor(nb::handle constructor);

const PrintOptions& print_options();
void set_print_options(std::optional<int64_t> precision, std::optional<double> threshold,
                       std::optional<int64_t> edge_items, std::optional<int64_t> line_width,
                       std::optional<std::string_view> profile, std::optional<bool> scientific);

}  // namespace weft::python
