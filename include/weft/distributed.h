// Training on many processes, with the names of `torch.distributed`. `mpirun` or `srun` starts
// them; with neither, the job is this one process. docs/distributed.md is the manual.
//
// Every rank of a group must make the same collective calls in the same order. One thread of each
// process should make them. `src` and `dst` are ranks in the whole job.
#pragma once
#include <chrono>
#include <filesystem>

#include "weft/nn/layers.h"
#include "weft/optim.h"

namespace weft::distributed {
struct GroupImpl;
class Reducer;
}  // namespace weft::distributed

#pragma GCC visibility push(default)
namespace weft::distributed {

// The job

struct InitOptions {
  /// How long a rank waits for the others. By default `WEFT_TIMEOUT` seconds, or half an hour.
  std::optional<std::chrono::duration<double>> timeout = std::nullopt;
  /// An `MPI_Comm` of a program that has started MPI itself. Its ranks are then the job.
  void* communicator = nullptr;
  /// For NCCL. By default, the current GPU if one has been chosen, or else that of the local rank.
  std::optional<Device> device = std::nullopt;
};

/// Some of the job's ranks. By default, all.
class Group {
 public:
  Group() = default;
  explicit Group(std::shared_ptr<GroupImpl> impl) : impl_(std::move(impl)) {}
  GroupImpl* impl() const { return impl_.get(); }

 private:
  std::shared_ptr<GroupImpl> impl_;
};

bool is_mpi_available();
bool is_nccl_available();

/// The backend is "mpi", or "nccl" for tensors on GPUs.
void init_process_group(const std::string& backend = "mpi", const InitOptions& options = {});
bool is_initialized();
/// Waits for every rank, and ends all groups. A program that started MPI itself calls it before
/// `MPI_Finalize`; any other may just exit.
void destroy_process_group();
/// Every rank of the job calls it, also those that are left out.
Group new_group(std::vector<int64_t> ranks);

std::string get_backend();
/// Both are -1 for a process that is not in the group.
int64_t get_rank(const Group& group = {});
int64_t get_world_size(const Group& group = {});
/// Among the ranks on this host.
int64_t get_local_rank();
std::vector<int64_t> get_process_group_ranks(const Group& group = {});

// Collectives. They write their results in place, unseen by autograd.

enum class ReduceOp : uint8_t { SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR };

/// A call that may be under way. Its result is written by `wait`, or else when the last copy dies.
class Work {
 public:
  struct State;
  explicit Work(std::shared_ptr<State> state) : state_(std::move(state)) {}

  void wait() const;
  bool is_completed() const;
  /// Of a receive. It waits.
  int64_t source_rank() const;

 private:
  std::shared_ptr<State> state_;
};

Work all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::SUM, const Group& group = {},
                bool async_op = false);
Work reduce(const Tensor& tensor, int64_t dst, ReduceOp op = ReduceOp::SUM, const Group& group = {},
            bool async_op = false);
Work broadcast(const Tensor& tensor, int64_t src, const Group& group = {}, bool async_op = false);
Work all_gather(TensorList outputs, const Tensor& tensor, const Group& group = {},
                bool async_op = false);
Work all_gather_into_tensor(const Tensor& output, const Tensor& input, const Group& group = {},
                            bool async_op = false);
Work gather(const Tensor& tensor, TensorList outputs, int64_t dst, const Group& group = {},
            bool async_op = false);
Work scatter(const Tensor& tensor, TensorList inputs, int64_t src, const Group& group = {},
             bool async_op = false);
Work reduce_scatter(const Tensor& output, TensorList inputs, ReduceOp op = ReduceOp::SUM,
                    const Group& group = {}, bool async_op = false);
Work reduce_scatter_tensor(const Tensor& output, const Tensor& input, ReduceOp op = ReduceOp::SUM,
                           const Group& group = {}, bool async_op = false);
Work all_to_all(TensorList outputs, TensorList inputs, const Group& group = {},
                bool async_op = false);
Work all_to_all_single(const Tensor& output, const Tensor& input,
                       IntArrayRef output_split_sizes = {}, IntArrayRef input_split_sizes = {},
                       const Group& group = {}, bool async_op = false);
Work barrier(const Group& group = {}, bool async_op = false);

/// It does not wait for the receiver, and the tensor may be changed at once.
void send(const Tensor& tensor, int64_t dst, const Group& group = {}, int64_t tag = 0);
/// Gives the sender, which without `src` is any rank.
int64_t recv(const Tensor& tensor, std::optional<int64_t> src = {}, const Group& group = {},
             int64_t tag = 0);
Work isend(const Tensor& tensor, int64_t dst, const Group& group = {}, int64_t tag = 0);
Work irecv(const Tensor& tensor, std::optional<int64_t> src = {}, const Group& group = {},
           int64_t tag = 0);

/// Collectives that give a new tensor, and have derivatives. Those are of the sum of all the ranks'
/// losses, so every rank must take them.
namespace functional {

Tensor all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::SUM, const Group& group = {});
Tensor broadcast(const Tensor& tensor, int64_t src, const Group& group = {});
/// With a row from each rank.
Tensor all_gather(const Tensor& tensor, const Group& group = {});
/// Each rank gets the sum of its own row.
Tensor reduce_scatter(const Tensor& rows, const Group& group = {});
/// As `all_to_all_single`.
Tensor all_to_all(const Tensor& tensor, IntArrayRef output_split_sizes = {},
                  IntArrayRef input_split_sizes = {}, const Group& group = {});

}  // namespace functional

// Data parallelism

struct DataParallelOptions {
  Group process_group;
  double bucket_cap_mb = 25;
  /// Whether every rank takes the first one's buffers after each backward pass.
  bool broadcast_buffers = true;
};

/// Gives every rank the first one's parameters and buffers. From then on, `backward()` leaves in
/// each parameter the mean of the ranks' gradients. A rank need not use every parameter.
class GradientAverager {
 public:
  GradientAverager(std::vector<Tensor> parameters, TensorList buffers,
                   const DataParallelOptions& options = {});

  /// Call before each forward pass, with the buffers to broadcast.
  void note_forward(std::vector<Tensor> buffers) const;
  /// While it is off, gradients just add up on each rank. Gives the setting before.
  bool set_sync(bool syncs) const;

 private:
  std::shared_ptr<Reducer> reducer_;
};

/// The same around a module, which is a holder or a `shared_ptr`.
template <typename Module>
class DistributedDataParallel {
 public:
  explicit DistributedDataParallel(Module wrapped, const DataParallelOptions& options = {})
      : module(std::move(wrapped)),
        averager_(module->parameters(), module->buffers(), options),
        shares_buffers_(options.broadcast_buffers) {}

  template <typename... Arguments>
  auto operator()(Arguments&&... arguments) {
    averager_.note_forward(shares_buffers_ ? module->buffers() : std::vector<Tensor>());
    return module->forward(std::forward<Arguments>(arguments)...);
  }

  /// While the result lives, gradients just add up on each rank.
  [[nodiscard]] std::shared_ptr<void> no_sync() const {
    return {nullptr,
            [own = averager_, before = averager_.set_sync(false)](void*) { own.set_sync(before); }};
  }

  Module module;

 private:
  GradientAverager averager_;
  bool shares_buffers_;
};

/// A batch norm over the batches of all the ranks. Any tensor but the input may be undefined.
Tensor sync_batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                       const Tensor& running_mean, const Tensor& running_var,
                       const Tensor& num_batches_tracked, bool training,
                       std::optional<double> momentum, double eps, const Group& group = {});

struct SyncBatchNormImpl : nn::BatchNormImpl {
  explicit SyncBatchNormImpl(const nn::BatchNormOptions& options, Group group = {})
      : BatchNormImpl(options, 1), process_group(std::move(group)) {}
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): `forward` is never virtual
  Tensor forward(const Tensor& input) const {
    return sync_batch_norm(input, weight, bias, running_mean, running_var, num_batches_tracked,
                           is_training(), options.momentum(), options.eps(), process_group);
  }
  Pointer clone(const std::optional<Device>& device = {}) const override {
    return cloned_into(std::make_shared<SyncBatchNormImpl>(options, process_group), device);
  }

  Group process_group;
};
WEFT_MODULE(SyncBatchNorm);

// Sharding and checkpoints

/// For each parameter, the place in the group of the rank that should update it.
std::vector<int64_t> divide_parameters(TensorList parameters, const Group& group = {});
/// Gives every rank each parameter as its owner has it.
void share_parameters(TensorList parameters, IntArrayRef owners, const Group& group = {});

/// Each rank updates a share of the parameters, and has the state of only those.
class ShardedOptimizer : public optim::Optimizer {
 public:
  using Factory =
      std::function<std::unique_ptr<Optimizer>(const std::vector<optim::OptimizerParamGroup>&)>;
  ShardedOptimizer(const std::vector<optim::OptimizerParamGroup>& groups,
                   const optim::OptimizerOptions& defaults, const Factory& make, Group group = {});

  Tensor step(LossClosure closure = nullptr) override;
  /// This rank's part of what the whole optimiser's would be. `save` puts the parts together.
  TensorMap state_dict() const override;
  /// From the whole, which may have been saved by any number of ranks.
  void load_state_dict(const TensorMap& state) override;

 private:
  void hand_down_options() const;

  Group group_;
  std::vector<int64_t> owners_;
  std::vector<size_t> numbers_;  ///< Of this rank's parameters, among all.
  std::unique_ptr<Optimizer> local_;
};

/// `ZeroRedundancyOptimizer<optim::Adam> optimizer(model->parameters(), optim::AdamOptions(1e-3))`
template <typename Local>
struct ZeroRedundancyOptimizer : ShardedOptimizer {
  template <typename Options>
  ZeroRedundancyOptimizer(std::vector<Tensor> parameters, const Options& defaults, Group group = {})
      : ShardedOptimizer(
            {optim::OptimizerParamGroup(std::move(parameters))}, defaults,
            [&](const auto& groups) { return std::make_unique<Local>(groups, defaults); },
            std::move(group)) {}
};

/// Every rank waits for `work`, and throws if that does.
void run_on_first_rank(const std::function<void()>& work, const Group& group = {});

/// Writes the tensors of all the ranks as one ordinary file, which replaces an older one at once or
/// not at all. A name that several ranks have is taken from the lowest. `weft::load` reads it.
void save(const TensorMap& tensors, const std::filesystem::path& path, const Group& group = {});

}  // namespace weft::distributed
#pragma GCC visibility pop
