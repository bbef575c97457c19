// The rules of the layers and of `nn.functional`. The modules of C++ and of Python are shells that
// hold the options and tensors, and call these.
#pragma once
#include "ir/layout.h"
#include "weft/nn/options.h"
#include "weft/ordered_dict.h"
#include "weft/tensor.h"

namespace weft::nn {

/// A tensor that a layer may lack. C++ leaves that undefined, and Python has None.
struct MaybeTensor : Tensor {
  MaybeTensor(Tensor tensor = {}) : Tensor(std::move(tensor)) {}
  MaybeTensor(const std::optional<Tensor>& tensor) : Tensor(tensor.value_or(Tensor())) {}
};

/// `embedding`, with a padding index that may count from the end.
Tensor look_up(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
               std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
               bool sparse);

/// `embedding_bag`. A matrix of indices has a bag in each row, and a vector is cut at `offsets`.
Tensor look_up_bags(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
                    std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
                    bool sparse, const MaybeTensor& offsets, bool include_last_offset,
                    const MaybeTensor& per_sample_weights, std::string_view mode);

/// Of `size` and `scales`, exactly one is given.
Tensor interpolate(const Tensor& input, OptionalIntArrayRef size, ArrayRef<double> scales,
                   std::string_view mode, std::optional<bool> align_corners, bool recomputes_scales,
                   bool antialias);

/// The result of a function that has the option `inplace`.
Tensor finish(const Tensor& input, const Tensor& result, const auto& options) {
  return options.inplace() && !result.is_same(input) ? input.copy_(result) : result;
}

/// Draws each from within 1 / sqrt(fan) of 0.
void reset_uniformly(TensorList parameters, int64_t fan);

/// What a transposed convolution must add to each dim for its result to end in `output_size`.
Dims output_padding(const Tensor& input, IntArrayRef output_size, IntArrayRef kernel_size,
                    IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation);

/// An instance-norm layer's forward pass, on a batch or on one image.
Tensor normalize_instances(const Tensor& input, int64_t image_dims, const MaybeTensor& weight,
                           const MaybeTensor& bias, const MaybeTensor& mean, const MaybeTensor& var,
                           bool training, double momentum, double eps);

/// Refuses a batch that has only one value in each channel, and so no variance.
void check_batch(const Tensor& input);

/// Draws the initial values of a linear or convolutional layer, which may have no bias.
void reset_weights(const Tensor& weight, const MaybeTensor& bias);

/// The shape of a convolutional layer's weight.
Dims filter_sizes(int64_t in_channels, int64_t out_channels, int64_t groups,
                  IntArrayRef kernel_size, bool transposed);
/// Pads a convolutional layer's input in one of `pad`'s modes, so that the convolution itself need
/// not. No `padding` means "same".
Tensor pad_for_filters(const Tensor& input, OptionalIntArrayRef padding, IntArrayRef kernel_size,
                       IntArrayRef dilation, std::string_view mode);
std::string_view pad_mode_name(PadMode mode);

void reset_embedding(const Tensor& weight, std::optional<int64_t> padding_idx);
void clear_padding_row(const Tensor& weight, std::optional<int64_t> padding_idx);

/// For the layers that normalise.
void reset_scale_and_shift(const MaybeTensor& weight, const MaybeTensor& bias);
void reset_running_stats(const MaybeTensor& mean, const MaybeTensor& var, const MaybeTensor& count);

/// Refuses an input that is not a batch of images with so many dims.
void check_image_dims(const Tensor& input, int64_t image_dims);
/// A batch-norm layer's forward pass. The running statistics are used if it `tracks` them and is
/// not training. Otherwise they move: by `momentum` or, with none, so as to average all batches
/// alike.
Tensor normalize_batch(const Tensor& input, const MaybeTensor& weight, const MaybeTensor& bias,
                       const MaybeTensor& mean, const MaybeTensor& var, const MaybeTensor& count,
                       bool training, bool tracks, std::optional<double> momentum, double eps);

/// A tensor with several names is listed once.
std::vector<Tensor> distinct(const TensorMap& tensors);
/// What `Module::load_state_dict` does to its `own`.
void copy_state(const TensorMap& own, const TensorMap& state, bool strict);
/// A packed weight stays so, and the tensor that takes it stops requiring grad.
void copy_entry(const Tensor& own, const Tensor& given);

void clear_gradients(TensorList parameters, bool set_to_none);

/// Scales the gradients so that their norm, taken together, is at most `max_norm`. Gives what it
/// was.
Tensor clip_gradients(TensorList parameters, double max_norm, double norm_type,
                      bool error_if_nonfinite);

}  // namespace weft::nn
