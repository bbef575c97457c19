// Convolutions by cuDNN, which is opened at run time.
#pragma once
#include <array>

#include "ir/layout.h"
#include "ir/op_table.h"
#include "runtime/device/cuda/driver.h"

namespace weft::cuda {

/// `cudnnConvolutionFwdAlgoPerf_t`, and its two likes.
struct ConvChoice {
  int algorithm, status;
  std::array<uint64_t, 5> rest;
};

// clang-format off
#define WEFT_CUDNN_DIRECTION(X, member, name)                                                        \
  X(choose_##member, cudnnGetConvolution##name##Algorithm_v7, int, Handle, Handle, Handle, Handle,   \
    Handle, int, int*, ConvChoice*)                                                                  \
  X(measure_##member, cudnnGetConvolution##name##WorkspaceSize, int, Handle, Handle, Handle, Handle, \
    Handle, int, size_t*)                                                                            \
  X(run_##member, cudnnConvolution##name, int, Handle, const void*, Handle, const void*, Handle,     \
    const void*, Handle, int, void*, size_t, const void*, Handle, void*)

#define WEFT_CUDNN_FUNCTIONS(X)                                                                      \
  X(create, cudnnCreate, int, Handle*)                                                               \
  X(error_text, cudnnGetErrorString, const char*, int)                                               \
  X(set_stream, cudnnSetStream, int, Handle, Handle)                                                 \
  X(create_images, cudnnCreateTensorDescriptor, int, Handle*)                                        \
  X(set_images, cudnnSetTensorNdDescriptor, int, Handle, int, int, const int*, const int*)           \
  X(destroy_images, cudnnDestroyTensorDescriptor, int, Handle)                                       \
  X(create_filters, cudnnCreateFilterDescriptor, int, Handle*)                                       \
  X(set_filters, cudnnSetFilterNdDescriptor, int, Handle, int, int, int, const int*)                 \
  X(destroy_filters, cudnnDestroyFilterDescriptor, int, Handle)                                      \
  X(create_windows, cudnnCreateConvolutionDescriptor, int, Handle*)                                  \
  X(set_windows, cudnnSetConvolutionNdDescriptor, int, Handle, int, const int*, const int*,          \
    const int*, int, int)                                                                            \
  X(set_groups, cudnnSetConvolutionGroupCount, int, Handle, int)                                     \
  X(set_arithmetic, cudnnSetConvolutionMathType, int, Handle, int)                                   \
  X(destroy_windows, cudnnDestroyConvolutionDescriptor, int, Handle)                                 \
  WEFT_CUDNN_DIRECTION(X, forward, Forward)                                                          \
  WEFT_CUDNN_DIRECTION(X, input, BackwardData)                                                       \
  WEFT_CUDNN_DIRECTION(X, weight, BackwardFilter)

#define WEFT_CUDNN_CONSTANTS(X)                      \
  X(kCudnnFloat32, CUDNN_DATA_FLOAT, 0)              \
  X(kCudnnFloat64, CUDNN_DATA_DOUBLE, 1)             \
  X(kCudnnFloat16, CUDNN_DATA_HALF, 2)               \
  X(kCudnnBFloat16, CUDNN_DATA_BFLOAT16, 9)          \
  X(kChannelsFirst, CUDNN_TENSOR_NCHW, 0)            \
  X(kUnflippedFilters, CUDNN_CROSS_CORRELATION, 1)   \
  X(kTensorCores, CUDNN_TENSOR_OP_MATH, 1)           \
  X(kNoTensorCores, CUDNN_FMA_MATH, 3)
// clang-format on
WEFT_CUDNN_CONSTANTS(WEFT_DEFINE_CONSTANT)

/// Whether there is a GPU, and the library.
bool has_cudnn();

/// Of dense tensors with their channels first, and two or three more dims.
struct ConvCall {
  Op op;  ///< `library_conv`, or one of its gradients.
  ScalarType dtype;
  bool allows_tf32;
  int index;
  int64_t groups;
  Dims x, w, y, padding, strides, dilations;
};

/// Throws `Error` if the library has no way to do it.
int64_t conv_workspace_bytes(const ConvCall& call);
/// The addresses are of the op's two operands and its result.
void run_conv(const ConvCall& call, std::span<void* const> addresses, void* workspace,
              Handle stream);

}  // namespace weft::cuda
