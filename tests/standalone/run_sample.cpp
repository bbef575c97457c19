// Runs what compile_sample.cpp exported, with no compiler in the process.
#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <cstdlib>

#include "sample/sample.h"
#include "training/training.h"

namespace {
std::atomic<int64_t> allocations;
}

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace {

using testing::HasSubstr;
using Model = std::unique_ptr<weft_model, void (*)(weft_model*)>;

constexpr int64_t kWidth = 32;

Model open(const weft_program& program, const std::string& weights) {
  weft_model* model = nullptr;
  EXPECT_EQ(weft_open(&program, weights.c_str(), &model), WEFT_OK) << weft_last_error();
  return {model, weft_close};
}

// Row r is largest in column r % kWidth.
float x_at(int64_t k) { return static_cast<float>((k - k / kWidth + kWidth - 1) % kWidth) / 8; }

struct Standalone : testing::Test {
  weft_status run(int64_t rows, int64_t index = 1, const void* data = nullptr) {
    x.resize(std::max<size_t>(x.size(), rows * kWidth));
    for (int64_t k = 0; k < rows * kWidth; ++k) x[k] = x_at(k);
    const std::array<int64_t, 3> sizes{rows, kWidth, 1};
    const std::array inputs{
        weft_array{WEFT_FLOAT32, 2, sizes.data(), data != nullptr ? data : x.data()},
        weft_array{WEFT_INT64, 1, &sizes[2], &index}};
    return weft_run(model.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size());
  }
  template <typename T = float>
  T at(size_t output, int64_t k) const {
    return static_cast<const T*>(outputs.at(output).data)[k];
  }

  Model model = open(sample_program, WEFT_FOLDERS "/sample/model.safetensors");
  std::vector<float> x;
  std::array<weft_array, sample_output_count> outputs{};
};

TEST_F(Standalone, RunsKernelsAndRoutinesAtEverySizeInTheRange) {
  for (const int64_t rows : {40, 67, 1, 2, 3, 8, 1000}) {
    ASSERT_EQ(run(rows), WEFT_OK) << weft_last_error();
    ASSERT_EQ(outputs[0].sizes[0], rows);
    for (int64_t k = 0; k < rows * kWidth; ++k)
      ASSERT_NEAR(at(0, k), std::sinh(std::atan(x_at(k) / 2)), 1e-6);
    for (int64_t row = 0; row < rows; ++row) ASSERT_EQ(at<int64_t>(1, row), row % kWidth);
    EXPECT_EQ(std::abs(at(2, 0)), 2);
  }
}

TEST_F(Standalone, TakesItsOwnOutputAsAnInput) {
  ASSERT_EQ(run(40), WEFT_OK);
  const float before = at(0, 5);
  const void* first = outputs[0].data;
  ASSERT_EQ(run(40, 1, first), WEFT_OK);
  EXPECT_NE(outputs[0].data, first);
  EXPECT_NEAR(at(0, 5), std::sinh(std::atan(before / 2)), 1e-6);
}

TEST_F(Standalone, ReturnsItsErrors) {
  EXPECT_EQ(run(40, 77), WEFT_BAD_INPUT);
  EXPECT_THAT(weft_last_error(), HasSubstr("index 77"));
  EXPECT_EQ(run(1001), WEFT_BAD_INPUT);
  EXPECT_THAT(weft_last_error(), HasSubstr("float32 [rows, 32] with rows at most 1000"));
  weft_model* other = nullptr;
  EXPECT_EQ(weft_open(&sample_program, "absent", &other), WEFT_BAD_FILE);
  EXPECT_EQ(weft_open(&sample_program, WEFT_FOLDERS "/training/model.safetensors", &other),
            WEFT_BAD_FILE);
  EXPECT_THAT(weft_last_error(), HasSubstr("not of the size that the program needs"));
}

TEST(StandaloneTraining, LearnsWithoutAllocatingAndResumesFromItsWeights) {
  const std::array<int64_t, 4> sizes{4, 3, 16, 16};
  std::vector<float> images(size_t{4} * 3 * 16 * 16);
  for (size_t k = 0; k < images.size(); ++k) images[k] = x_at(static_cast<int64_t>(k * k)) - 2;
  const auto step = [&](const Model& model) {
    const weft_array input{WEFT_FLOAT32, sizes.size(), sizes.data(), images.data()};
    weft_array loss{};
    return weft_run(model.get(), &input, 1, &loss, 1) == WEFT_OK
               ? *static_cast<const float*>(loss.data)
               : NAN;
  };
  const Model model = open(training_program, WEFT_FOLDERS "/training/model.safetensors");
  const float first = step(model);
  const int64_t before = allocations;
  for (int k = 0; k < 50; ++k) step(model);
  EXPECT_EQ(allocations, before);
  const std::string saved = testing::TempDir() + "weft_trained.safetensors";
  ASSERT_EQ(weft_save(model.get(), saved.c_str()), WEFT_OK);
  const float last = step(model);
  EXPECT_LT(last, first * 0.8);
  EXPECT_EQ(step(open(training_program, saved)), last);
  std::remove(saved.c_str());
}

}  // namespace
