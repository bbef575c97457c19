// The C++ interface, in a program that starts MPI itself. It gives weft two of its three ranks.
#include <gmock/gmock.h>
#include <mpi.h>
#include <weft/distributed.h>
#include <weft/weft.h>

#include <filesystem>

#include "frontend/distributed/mpi.h"
#include "tests/support/declarations.h"

namespace weft::distributed {
namespace {

nn::Sequential network(uint64_t seed) {
  manual_seed(seed);
  return nn::Sequential(nn::Linear(3, 8), nn::Tanh(), SyncBatchNorm(nn::BatchNormOptions(8)),
                        nn::Tanh(), nn::Linear(8, 1));
}

TEST(Declarations, OfMpiMatchItsHeader) {
  using namespace mpi;
  WEFT_MPI_FUNCTIONS(EXPECT_FUNCTION)
  WEFT_MPI_CONSTANTS(EXPECT_CONSTANT)
#define EXPECT_HANDLE(member, variable, name) \
  EXPECT_EQ(static_cast<void*>(&::variable), static_cast<void*>(name));
  WEFT_MPI_HANDLES(EXPECT_HANDLE)
}

TEST(HostProgram, TheJobIsTheCommunicatorThatItWasGiven) {
  EXPECT_EQ(get_world_size(), 2);
  const Tensor x = arange(3) + 10 * get_rank();
  all_reduce(x);
  EXPECT_THAT(x.to_vector<int64_t>(), testing::ElementsAre(10, 12, 14));
}

TEST(HostProgram, AShardedOptimizerSavesWhatAWholeOneWouldLoad) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("weft_sharded_" + std::to_string(getppid()));
  DistributedDataParallel sharded(network(get_rank()));
  DistributedDataParallel whole(network(get_rank()));
  const optim::AdamOptions options(0.01);
  const auto step = [](auto& model, optim::Optimizer& optimizer, int number) {
    manual_seed(10 * number + get_rank());
    optimizer.zero_grad();
    {
      const auto guard = model.no_sync();
      model(randn({4, 3})).sum().backward();
    }
    model(randn({4, 3})).square().sum().backward();
    optimizer.step();
  };
  optim::Adam plain(whole.module->parameters(), options);
  for (int number = 0; number < 3; ++number) {
    ZeroRedundancyOptimizer<optim::Adam> parts(sharded.module->parameters(), options);
    if (number > 0) parts.load_state_dict(load(path).tensors);
    step(sharded, parts, number);
    step(whole, plain, number);
    EXPECT_LT(parts.state_dict().size(), plain.state_dict().size());
    distributed::save(parts.state_dict(), path);
  }
  const TensorMap saved = load(path).tensors;
  for (const auto& [name, x] : plain.state_dict())
    EXPECT_TRUE(allclose(saved[name], x, 1e-4, 1e-6)) << name;
  for (const auto& [name, x] : whole.module->state_dict())
    EXPECT_TRUE(allclose(sharded.module->state_dict()[name], x, 1e-4, 1e-6)) << name;
  barrier();
  if (get_rank() == 0) std::filesystem::remove(path);
}

}  // namespace
}  // namespace weft::distributed

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm part = nullptr;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? 0 : 1, rank, &part);
  int failed = 0;
  if (rank > 0) {
    weft::distributed::init_process_group("mpi", {.communicator = part});
    failed = RUN_ALL_TESTS();
    weft::distributed::destroy_process_group();
  }
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
  return failed;
}
