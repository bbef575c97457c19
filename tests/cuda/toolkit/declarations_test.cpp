#include <cublasLt.h>
#include <cuda.h>
#include <nccl.h>
#include <nvrtc.h>

#include "codegen/cuda/nvrtc.h"
#include "frontend/distributed/nccl.h"
#include "runtime/device/cuda/blas.h"
#include "tests/support/declarations.h"

namespace weft::cuda {
namespace {

TEST(Declarations, OfTheDriverMatchItsHeader){WEFT_DRIVER_FUNCTIONS(EXPECT_FUNCTION)
                                                  WEFT_DRIVER_CONSTANTS(EXPECT_CONSTANT)}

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
