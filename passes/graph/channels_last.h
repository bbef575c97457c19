// Convolutions on a CPU with the channels last. Vectors then run along the channels, so a tile of
// the product is full whatever the size of the image, and the filters are the operand that is
// packed, which can be done once. Each is one of:
//
//     a matmul    patches(x)[N H W, 9 C] @ w[9 C, O]; for a 1 x 1 filter, x itself
//     `winograd`  for 3 x 3 filters, where that saves more than its transforms cost
//     `depthwise`
//
// Operands and results are as for `conv` and `conv_weight`. Each function gives no value where
// im2col in the images' own order is better.
#pragma once
#include "ir/graph/builder.h"

namespace weft {

/// False under `WEFT_CONVOLUTION=direct`.
bool allows_winograd();

/// `has_company` says whether other convolutions may share the cost of transposing. It gives a view
/// of the responses.
Value conv_channels_last(GraphBuilder& builder, Value x, Value w, const ConvDims& conv_dims,
                         bool has_company);

Value conv_weight_channels_last(GraphBuilder& builder, Value x, Value y, const Node& node);

/// A small gradient of the filters has too few tiles to share among threads, so each image gives
/// its own part.
bool sums_over_images(const Shape& images, const Node& conv_weight);

/// Whether each window is one pixel, and each pixel a window.
bool is_pointwise(const ConvDims& conv_dims);

}  // namespace weft
