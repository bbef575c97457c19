// weft declares the functions and constants of CUDA's libraries itself. This holds them to the
// headers.
#include <cublasLt.h>
#include <cuda.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include "codegen/cuda/nvrtc.h"
#include "runtime/device/cuda/blas.h"

namespace weft::cuda {
namespace {

// What the calling convention sees of a type.
template <typename T>
constexpr size_t passed_as() {
  return std::is_floating_point_v<T>
             ? 0
             : sizeof(std::conditional_t<std::is_pointer_v<T>, uintptr_t, T>);
}

template <typename Result, typename... Parameters>
std::vector<size_t> convention(Result (* /*function*/)(Parameters...)) {
  return {passed_as<Result>(), passed_as<Parameters>()...};
}

#define TEXT_OF(name) #name
#define EXPANDED_TEXT_OF(name) TEXT_OF(name)

// A header renames a function that has a newer version.
#define EXPECT_FUNCTION(member, symbol, result, ...)                   \
  EXPECT_STREQ(#symbol, EXPANDED_TEXT_OF(symbol));                     \
  EXPECT_EQ(convention(static_cast<result (*)(__VA_ARGS__)>(nullptr)), \
            convention(static_cast<decltype(&::symbol)>(nullptr)))     \
      << #symbol;
#define EXPECT_CONSTANT(name, original, value) EXPECT_EQ(name, static_cast<int>(original));

TEST(Declarations, OfTheDriverMatchItsHeader){WEFT_DRIVER_FUNCTIONS(EXPECT_FUNCTION)
                                                  WEFT_DRIVER_CONSTANTS(EXPECT_CONSTANT)}

TEST(Declarations, OfNvrtcMatchItsHeader){WEFT_NVRTC_FUNCTIONS(EXPECT_FUNCTION)}

TEST(Declarations, OfCublasLtMatchItsHeader) {
  WEFT_BLAS_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_BLAS_CONSTANTS(EXPECT_CONSTANT)
  EXPECT_EQ(sizeof(BlasChoice), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(cublasLtMatmulHeuristicResult_t, algo), 0);
}

}  // namespace
}  // namespace weft::cuda
