// Averaging gradients over the ranks, while the backward pass goes on.
//
// The parameters are put in *buckets*, last first, since that is the order in which a backward pass
// tends to finish them. A bucket is sent as one vector once it is complete and all before it have
// gone, so every rank sends the same buckets in the same order, whatever its graph.
#include <algorithm>
#include <ranges>

#include "frontend/autograd/gradient_sink.h"
#include "frontend/autograd/tangents.h"
#include "frontend/distributed/values.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/settings.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft::distributed {
namespace {

constexpr const char* kOp = "all_reduce of gradients";
// The first bucket is small, so that the link has work early.
constexpr int64_t kFirstBucketBytes = int64_t{1} << 20;
// Nothing overlaps the last bucket's transfer, so even a small model has about this many.
constexpr int64_t kMinBuckets = 12;

Tensor as_reals(const Tensor& x) { return (x.is_complex() ? view_as_real(x) : x).flatten(); }

// A bucket is of one of these.
std::pair<ScalarType, int> kind_of(const Tensor& parameter) {
  return {widened(real_type(parameter.scalar_type())), parameter.device().index()};
}

std::vector<std::vector<Tensor>> buckets_of(const std::vector<Tensor>& parameters, int64_t cap) {
  int64_t total = 0;
  for (const Tensor& x : parameters) total += x.requires_grad() ? x.numel() * x.element_size() : 0;
  const int64_t room = std::min(cap, std::max(total / kMinBuckets, kFirstBucketBytes));
  std::vector<std::vector<Tensor>> buckets;
  int64_t bytes = 0;
  for (const Tensor& parameter : parameters | std::views::reverse) {
    if (!parameter.requires_grad()) continue;
    if (buckets.empty() || kind_of(buckets.back()[0]) != kind_of(parameter) ||
        bytes >= (buckets.size() == 1 ? std::min(room, kFirstBucketBytes) : room)) {
      buckets.emplace_back();
      bytes = 0;
    }
    buckets.back().push_back(parameter);
    bytes += parameter.numel() * parameter.element_size();
  }
  return buckets;
}

}  // namespace

class Reducer final : public GradientSink, public std::enable_shared_from_this<Reducer> {
 public:
  Reducer(std::vector<Tensor> parameters, const DataParallelOptions& options)
      : group_(impl_of("DistributedDataParallel", options.process_group).shared_from_this()),
        parameters_(std::move(parameters)),
        bucket_bytes_(static_cast<int64_t>(options.bucket_cap_mb * (1 << 20))) {}

  void note_forward(std::vector<Tensor> buffers) {
    if (!GradMode::is_enabled()) return;
    buffers_ = std::move(buffers);
    is_forward_synced_ = syncs;
    if (syncs) ++turn_;
  }

  std::unique_ptr<Pass> begin(const Leaves& leaves) override;

  bool syncs = true;

 private:
  friend class Averaging;

  std::shared_ptr<GroupImpl> group_;
  std::vector<Tensor> parameters_, buffers_;
  int64_t bucket_bytes_;
  bool is_forward_synced_ = true;
  int64_t turn_ = 0;  // It counts forward passes, as `GroupImpl::turn` needs.
};

class Averaging final : public GradientSink::Pass {
 public:
  Averaging(std::shared_ptr<Reducer> owner, const GradientSink::Leaves& leaves)
      : owner_(std::move(owner)),
        group_(*owner_->group_),
        buckets_(buckets_of(owner_->parameters_, owner_->bucket_bytes_)) {
    WEFT_CHECK(!GradMode::is_enabled(),
               "DistributedDataParallel: backward() cannot create a graph");
    for (const std::vector<Tensor>& bucket : buckets_) {
      for (const Tensor& parameter : bucket) {
        const auto found = leaves.find(&any_impl_of(parameter));
        members_[&any_impl_of(parameter)] = {parameter.grad(),
                                             found != leaves.end() ? found->second : 0};
      }
    }
    group_.turn = owner_->turn_;
  }

  ~Averaging() override { group_.turn = kOutsideAStep; }
  Averaging(const Averaging&) = delete;
  Averaging& operator=(const Averaging&) = delete;

  bool take(const TensorImpl& leaf, const Tensor& gradient) override {
    const auto found = members_.find(&leaf);
    if (found == members_.end()) return false;
    auto& [total, awaited] = found->second;
    if (total.defined())
      total = total.is_sparse() ? gradient + total : total + gradient;
    else
      total = gradient;
    --awaited;
    const auto is_complete = [&](const Tensor& parameter) {
      return members_.at(&any_impl_of(parameter)).awaited == 0;
    };
    while (sent_.size() < buckets_.size() &&
           std::ranges::all_of(buckets_[sent_.size()], is_complete))
      send_next();
    return true;
  }

  // Nothing is changed until all has arrived, so the ranks take the step together or not at all.
  std::vector<std::pair<Tensor, Tensor>> finish() override {
    while (sent_.size() < buckets_.size()) send_next();
    const std::function<void()> share_buffers =
        start_sharing("broadcast of buffers", group_, owner_->buffers_, 0);
    std::vector<std::pair<Tensor, Tensor>> gradients;
    for (size_t k = 0; k < buckets_.size(); ++k) unpack(buckets_[k], sent_[k].get(), gradients);
    share_buffers();
    return gradients;
  }

 private:
  struct Member {
    Tensor total;  // With what `no_sync` has left in `grad()`.
    int awaited;
  };

  // After the gradients come two flags for each: whether it is dense, and whether it is sparse.
  void send_next() {
    const std::vector<Tensor>& bucket = buckets_[sent_.size()];
    const TensorOptions options =
        bucket[0].options().dtype(kind_of(bucket[0]).first).requires_grad(false);
    std::vector<Tensor> pieces;
    std::vector<double> flags;
    for (const Tensor& parameter : bucket) {
      const Tensor total = std::exchange(members_.at(&any_impl_of(parameter)).total, {});
      const Tensor dense = total.defined() ? total.to_dense() : zeros_like(parameter);
      pieces.push_back(as_reals(dense).to(options.dtype()));
      flags.push_back(total.defined() && !total.is_sparse() ? 1 : 0);
      flags.push_back(total.defined() && total.is_sparse() ? 1 : 0);
    }
    pieces.push_back(tensor(flags, options));
    const Tensor all = cat(pieces);
    pieces.clear();
    sent_.push_back(reduced(kOp, group_, all, ReduceOp::SUM));
  }

  // A parameter that no rank has used keeps no gradient.
  void unpack(const std::vector<Tensor>& bucket, const Tensor& sums,
              std::vector<std::pair<Tensor, Tensor>>& gradients) const {
    const std::vector<double> flags = sums.slice(0, -2 * std::ssize(bucket)).to_vector<double>();
    int64_t start = 0;
    for (size_t k = 0; k < bucket.size(); ++k) {
      const Tensor& parameter = bucket[k];
      const int64_t count = parameter.numel() * (parameter.is_complex() ? 2 : 1);
      Tensor mean = sums.narrow(0, std::exchange(start, start + count), count) / group_.size();
      if (flags[2 * k] + flags[2 * k + 1] == 0) continue;
      if (parameter.is_complex()) mean = view_as_complex(mean.view({-1, 2}));
      mean = make_tensor(read(mean).cast(parameter.scalar_type()).reshape(parameter.sizes()),
                         copy_layout(layout_of(parameter)));
      gradients.emplace_back(parameter, flags[2 * k] > 0 ? mean : mean.to_sparse(1));
    }
  }

  std::shared_ptr<Reducer> owner_;
  GroupImpl& group_;
  std::vector<std::vector<Tensor>> buckets_;
  std::map<const TensorImpl*, Member> members_;
  std::vector<Promise> sent_;
};

std::unique_ptr<GradientSink::Pass> Reducer::begin(const Leaves& leaves) {
  const auto is_reached = [&](const Tensor& x) { return leaves.contains(&any_impl_of(x)); };
  if (!syncs || !is_forward_synced_ || group_->is_destroyed ||
      std::ranges::none_of(parameters_, is_reached))
    return nullptr;
  return std::make_unique<Averaging>(shared_from_this(), leaves);
}

GradientAverager::GradientAverager(std::vector<Tensor> parameters, TensorList buffers,
                                   const DataParallelOptions& options) {
  constexpr const char* kName = "DistributedDataParallel";
  GroupImpl& group = impl_of(kName, options.process_group);
  WEFT_CHECK_AS(ValueError, group.rank >= 0, "{}: this process is not in the group", kName);
  WEFT_CHECK_AS(ValueError, options.bucket_cap_mb > 0, "{}: bucket_cap_mb is {}", kName,
                options.bucket_cap_mb);
  reducer_ = std::make_shared<Reducer>(parameters, options);
  if (group.size() == 1) return;
  std::string shapes;
  for (const Tensor& x : parameters) shapes += fmt::format("{}{}", x.sizes(), x.requires_grad());
  wait_for(*group.start(kName,
                        fmt::format("a module of {} parameters, whose shapes have the hash {:x}",
                                    parameters.size(), std::hash<std::string>()(shapes)),
                        {}));
  parameters.insert(parameters.end(), buffers.begin(), buffers.end());
  start_sharing(kName, group, parameters, 0)();
  add_gradient_sink(reducer_);
  // Which graphs run op by op depends on what else a process has done, and a sum may round
  // differently there. Neither another rank nor a resumed run may get other bits by that.
  prefer_compiling_always();
}

void GradientAverager::note_forward(std::vector<Tensor> buffers) const {
  reducer_->note_forward(std::move(buffers));
}

bool GradientAverager::set_sync(bool syncs) const { return std::exchange(reducer_->syncs, syncs); }

}  // namespace weft::distributed
