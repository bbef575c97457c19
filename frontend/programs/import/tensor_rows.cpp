// ATen's views, copies, indexing and transforms, where weft spells them otherwise.
#include <numeric>

#include "frontend/programs/import/aten_table.h"
#include "weft/indexing.h"

namespace weft::aten {
namespace {

using Format = Maybe<MemoryFormat>;

// An absent index takes all of its dim.
std::vector<indexing::TensorIndex> subscript(const Tensors& indices) {
  std::vector<indexing::TensorIndex> all;
  for (const Tensor& index : indices)
    all.push_back(index.defined() ? indexing::TensorIndex(index) : indexing::Slice());
  return all;
}

Tensor put_in_place(const Tensor& self, const Tensors& indices, const Tensor& values,
                    bool accumulate) {
  if (!accumulate) return self.index_put_(subscript(indices), values);
  // With the indexed dims in front, the values' dims are in the same order if they move likewise.
  Dims indexed;
  Tensors present;
  int64_t dim = 0;
  int64_t rank = 0;
  for (const Tensor& index : indices) {
    if (!index.defined()) {
      ++dim;
      continue;
    }
    const bool is_mask = index.scalar_type() == kBool || index.scalar_type() == kUInt8;
    for (int64_t k = 0; k < (is_mask ? index.dim() : 1); ++k) indexed.push_back(dim++);
    rank = std::max(rank, is_mask ? 1 : index.dim());
    present.push_back(index);
  }
  WEFT_CHECK(!present.empty(), "index_put: it needs an index");
  const auto to_front = [](const Tensor& x, const Dims& dims) {
    Dims front(dims.size());
    std::iota(front.begin(), front.end(), 0);
    return x.movedim(dims, front);
  };
  const bool are_adjacent = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  Dims gathered(rank);
  std::iota(gathered.begin(), gathered.end(), are_adjacent ? indexed.front() : 0);
  const Tensor whole = values.expand(self.index(subscript(indices)).sizes());
  to_front(self, indexed).index_put_(TensorList(present), to_front(whole, gathered), true);
  return self;
}

// 0 leaves the transform as it is, 1 divides by the root of its length, and 2 by the length.
const char* fft_norm(size_t scaling, bool is_forward) {
  WEFT_CHECK(scaling < 3, "there is no scaling {} of a Fourier transform", scaling);
  return std::array{"backward", "ortho", "forward"}[is_forward ? scaling : 2 - scaling];
}

Values nothing() { return {}; }

}  // namespace

std::vector<Row> tensor_rows() {
  return {
      row("alias lift_fresh lift", "self", [](const Tensor& x) { return x.view(x.sizes()); }),
      // weft's strides are PyTorch's for an op, but not always for the kernel that it chose.
      row("view.default _unsafe_view _reshape_alias", "self size stride",
          [](const Tensor& x, const Ints& size) { return x.reshape(size); }),
      row("expand", "self size implicit",
          [](const Tensor& x, const Ints& size) { return x.expand(size); }),
      row("_conj", "self", [](const Tensor& x) { return x.conj(); }),
      row("_to_copy", "self dtype layout device pin_memory non_blocking memory_format",
          [](const Tensor& x, Maybe<ScalarType> dtype, Ignored, Maybe<Device> device, Ignored,
             Ignored, Format format) { return x.to(device, dtype, false, true, format); }),
      row("to.dtype_layout",
          "self dtype layout device pin_memory non_blocking copy=0 memory_format",
          [](const Tensor& x, Maybe<ScalarType> dtype, Ignored, Maybe<Device> device, Ignored,
             Ignored, bool copy,
             Format format) { return x.to(device, dtype, false, copy, format); }),
      row("prims.convert_element_type.default", "a dtype",
          [](const Tensor& x, ScalarType dtype) { return x.to(dtype, false, true); }),
      row("copy", "self src non_blocking",
          [](const Tensor& x, const Tensor& source) {
            return Tensor(empty_like(x).copy_(source));
          }),
      row("zero", "self", [](const Tensor& x) { return zeros_like(x); }),
      row("index.Tensor _unsafe_index", "self indices",
          [](const Tensor& x, const Tensors& indices) { return x.index(subscript(indices)); }),
      row("index_put_ _index_put_impl_", "self indices values accumulate=0 unsafe", put_in_place),
      row("index_put _unsafe_index_put", "self indices values accumulate=0",
          [](const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
            return put_in_place(x.clone(), indices, values, accumulate);
          }),
      row("gather.default", "self dim index sparse_grad",
          [](const Tensor& x, int64_t dim, const Tensor& index) { return x.gather(dim, index); }),
      row("einsum", "equation tensors path",
          [](const std::string& equation, const Tensors& all) { return einsum(equation, all); }),
      row("var.default", "self unbiased=1",
          [](const Tensor& x, bool unbiased) { return x.var(unbiased); }),
      row("std.default", "self unbiased=1",
          [](const Tensor& x, bool unbiased) { return x.std(unbiased); }),
      row("sort.stable", "self stable dim=-1 descending=0",
          [](const Tensor& x, Ignored, int64_t dim, bool descending) {
            return x.sort(dim, descending);
          }),
      row("argsort.stable", "self stable dim=-1 descending=0",
          [](const Tensor& x, Ignored, int64_t dim, bool descending) {
            return x.argsort(dim, descending);
          }),
      row("uniform.default", "self from=0 to=1 generator",
          [](const Tensor& x, double low, double high) {
            return Tensor(empty_like(x).uniform_(low, high));
          }),
      row("normal_functional", "self mean=0 std=1 generator",
          [](const Tensor& x, double mean, double spread) {
            return Tensor(empty_like(x).normal_(mean, spread));
          }),
      row("exponential.default", "self lambd=1 generator",
          [](const Tensor& x, double rate) { return Tensor(empty_like(x).exponential_(rate)); }),
      row("_cdist_forward", "x1 x2 p compute_mode",
          [](const Tensor& a, const Tensor& b, double p) { return cdist(a, b, p); }),
      row("cdist", "x1 x2 p=2 compute_mode",
          [](const Tensor& a, const Tensor& b, double p) { return cdist(a, b, p); }),
      row("_pdist_forward", "self p=2", [](const Tensor& x, double p) { return pdist(x, p); }),
      row("stft.default",
          "self n_fft hop_length win_length window normalized=0 onesided return_complex "
          "align_to_window",
          [](const Tensor& x, int64_t length, Maybe<int64_t> hop, Maybe<int64_t> width,
             const Maybe<Tensor>& window, bool normalized, Maybe<bool> onesided,
             Maybe<bool> is_complex) {
            return stft(x, length, hop, width, window, false, "constant", normalized, onesided,
                        is_complex);
          }),
      row("_fft_c2c", "self dim normalization forward",
          [](const Tensor& x, const Ints& dims, size_t scaling, bool forward) {
            return (forward ? fft_fftn : fft_ifftn)(x, std::nullopt, dims,
                                                    fft_norm(scaling, forward));
          }),
      row("_fft_r2c", "self dim normalization onesided",
          [](const Tensor& x, const Ints& dims, size_t scaling, bool onesided) {
            return (onesided ? fft_rfftn : fft_fftn)(x, std::nullopt, dims,
                                                     fft_norm(scaling, true));
          }),
      row("_fft_c2r", "self dim normalization last_dim_size",
          [](const Tensor& x, const Ints& dims, size_t scaling, int64_t last) {
            Ints sizes;
            for (const int64_t dim : dims)
              sizes.push_back(sizes.size() + 1 == dims.size() ? last : x.size(dim));
            return fft_irfftn(x, sizes, dims, fft_norm(scaling, false));
          }),

      row("sym_size.int size.int", "self dim",
          [](const Tensor& x, int64_t dim) { return Scalar(x.size(dim)); }),
      row("sym_stride.int", "self dim",
          [](const Tensor& x, int64_t dim) { return Scalar(x.stride(dim)); }),
      row("sym_numel", "self", [](const Tensor& x) { return Scalar(x.numel()); }),
      row("sym_storage_offset", "self", [](const Tensor& x) { return Scalar(x.storage_offset()); }),
      row("sym_is_contiguous", "self memory_format",
          [](const Tensor& x, Format format) {
            return Scalar(x.is_contiguous(format.value_or(MemoryFormat::Contiguous)));
          }),
      row("item _local_scalar_dense", "self", [](const Tensor& x) { return x.item(); }),

      row("_assert_tensor_metadata", "a size stride dtype device layout", nothing),
      row("sym_constrain_range sym_constrain_range_for_size", "size min max", nothing),
      row("_assert_scalar", "self assert_msg",
          [](bool holds, const std::string& message) {
            WEFT_CHECK(holds, "{}", message);
            return nothing();
          }),
      row("_assert_async", "self assert_msg",
          [](const Tensor& holds, const Maybe<std::string>& message) {
            WEFT_CHECK(holds.is_nonzero(), "{}",
                       message.value_or("an assertion in the program does not hold"));
            return nothing();
          }),
  };
}

}  // namespace weft::aten
