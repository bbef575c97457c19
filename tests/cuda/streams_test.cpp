// They run on a GPU, or on the stand-in, where no stream waits for another unless it is told to.
#include <gmock/gmock.h>

#include <thread>

#include "runtime/device/cuda/streams.h"
#include "tests/support/tensors.h"
#include "weft/cuda.h"

namespace weft::cuda {
namespace {

class CudaStreams : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_available()) GTEST_SKIP() << "there is no GPU";
  }

  // As a host program would.
  static void copy_on(const CUDAStream& stream, void* target, const void* source, size_t count) {
    const Context context(0);
    check(driver().copy(target, source, count * sizeof(float), stream.stream()), "copy memory");
  }
};

TEST_F(CudaStreams, EachThreadHasItsOwn) {
  const CUDAStream own = getStreamFromPool();
  EXPECT_NE(own, getStreamFromPool());
  {
    const CUDAStreamGuard guard(own);
    EXPECT_EQ(getCurrentCUDAStream(), own);
    std::jthread([] { EXPECT_EQ(getCurrentCUDAStream(), getDefaultCUDAStream()); }).join();
  }
  EXPECT_EQ(getCurrentCUDAStream(), getDefaultCUDAStream());
}

TEST_F(CudaStreams, AValueMayBeReadOnAnyOfThem) {
  Tensor x = ones({4, 4}, kCUDA);
  for (int step = 0; step < 12; ++step) {
    const CUDAStreamGuard guard(step % 3 == 0 ? getDefaultCUDAStream() : getStreamFromPool());
    x = x.matmul(x * 0 + 0.25) + 1;
    eval(x);
  }
  EXPECT_EQ(values(x), Values(16, 13));
}

TEST_F(CudaStreams, WeftsWorkIsOrderedWithTheHostsOnItsStream) {
  const CUDAStream stream = getStreamFromExternal(new_stream(0), 0);
  const CUDAStreamGuard guard(stream);
  const Tensor shared = zeros({3}, kCUDA);
  const std::array<float, 3> given{1, 2, 3};
  copy_on(stream, shared.data_ptr(), given.data(), 3);
  std::array<float, 3> taken{};
  copy_on(stream, taken.data(), (shared * 2).const_data_ptr(), 3);
  eval(full({3}, 9.0, kCUDA));  // In the memory that the product has left.
  wait_for_stream(0, stream.stream());
  EXPECT_EQ(taken, (std::array<float, 3>{2, 4, 6}));
}

TEST_F(CudaStreams, ARecordedStreamKeepsMemoryFromBeingReused) {
  const CUDAStream reader = getStreamFromPool();
  std::array<float, 2> taken{};
  {
    const Tensor x = full({2}, 5.0, kCUDA);
    x.record_stream(reader);
    copy_on(reader, taken.data(), x.const_data_ptr(), 2);
  }
  EXPECT_EQ(values(full({2}, 7.0, kCUDA)), Values(2, 7));
  wait_for_stream(0, reader.stream());
  EXPECT_EQ(taken, (std::array<float, 2>{5, 5}));
}

TEST_F(CudaStreams, EventsOrderAndTime) {
  const Tensor x = zeros({2}, kCUDA);
  const void* address = x.data_ptr();
  CUDAEvent start(0);
  CUDAEvent end(0);
  EXPECT_TRUE(end.query());
  EXPECT_THROW(start.elapsed_time(end), Error);
  start.record();
  x.add_(3);
  end.record();
  const CUDAStream reader = getStreamFromPool();
  end.block(reader);
  std::array<float, 2> taken{};
  copy_on(reader, taken.data(), address, 2);
  wait_for_stream(0, reader.stream());
  EXPECT_EQ(taken, (std::array<float, 2>{3, 3}));
  end.synchronize();
  EXPECT_TRUE(end.query());
  EXPECT_GE(start.elapsed_time(end), 0);
  CUDAEvent untimed;
  untimed.record();
  EXPECT_THAT([&] { start.elapsed_time(untimed); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("timing enabled")));
}

}  // namespace
}  // namespace weft::cuda
