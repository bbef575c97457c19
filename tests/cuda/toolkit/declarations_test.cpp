#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <nccl.h>
#include <nvrtc.h>

#include "codegen/cuda/nvrtc.h"
#include "frontend/distributed/nccl.h"
#include "runtime/device/cuda/blas.h"
#include "runtime/device/cuda/cudnn.h"
#include "runtime/device/cuda/cufft.h"
#include "runtime/device/cuda/cusolver.h"
#include "tests/support/declarations.h"

namespace weft::cuda {
namespace {

TEST(Declarations, OfTheDriverMatchItsHeader) {
  WEFT_DRIVER_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_DRIVER_CONSTANTS(EXPECT_CONSTANT)
  EXPECT_EQ(convention(Driver().time_between), convention(decltype(&cuEventElapsedTime){}));
  EXPECT_EQ(sizeof(KernelParameters), sizeof(CUDA_KERNEL_NODE_PARAMS));
  EXPECT_EQ(offsetof(KernelParameters, threads), offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
  EXPECT_EQ(offsetof(KernelParameters, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
}

TEST(Declarations, OfCudnnMatchItsHeader) {
  WEFT_CUDNN_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_CUDNN_CONSTANTS(EXPECT_CONSTANT)
  const auto expect_like = []<typename Choice>(Choice) {
    EXPECT_EQ(sizeof(ConvChoice), sizeof(Choice));
    EXPECT_EQ(offsetof(ConvChoice, algorithm), offsetof(Choice, algo));
    EXPECT_EQ(offsetof(ConvChoice, status), offsetof(Choice, status));
  };
  expect_like(cudnnConvolutionFwdAlgoPerf_t{});
  expect_like(cudnnConvolutionBwdDataAlgoPerf_t{});
  expect_like(cudnnConvolutionBwdFilterAlgoPerf_t{});
}

TEST(Declarations, OfCusolverCublasAndCufftMatchTheirHeaders) {
  WEFT_SOLVER_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_SOLVER_CONSTANTS(EXPECT_CONSTANT)
  WEFT_CUBLAS_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_CUFFT_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_CUFFT_CONSTANTS(EXPECT_CONSTANT);
}

TEST(Declarations, OfNvrtcMatchItsHeader){WEFT_NVRTC_FUNCTIONS(EXPECT_FUNCTION)}

TEST(Declarations, OfCublasLtMatchItsHeader) {
  WEFT_BLAS_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_BLAS_CONSTANTS(EXPECT_CONSTANT)
  EXPECT_EQ(sizeof(BlasChoice), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(cublasLtMatmulHeuristicResult_t, algo), 0);
}

TEST(Declarations, OfNcclMatchItsHeader) {
  using namespace distributed::nccl;
  WEFT_NCCL_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_NCCL_CONSTANTS(EXPECT_CONSTANT)
}

}  // namespace
}  // namespace weft::cuda
