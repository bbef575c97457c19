// Samplers, and the loader that makes batches in their order.
#pragma once
#include <deque>
#include <future>
#include <numeric>

#include "weft/data/datasets.h"
#include "weft/eval.h"
#include "weft/option.h"

#pragma GCC visibility push(default)
namespace weft::data {

namespace samplers {

template <typename Request = std::vector<size_t>>
class Sampler {
 public:
  using BatchRequestType = Request;
  virtual ~Sampler() = default;
  /// Starts an epoch.
  virtual void reset(std::optional<size_t> new_size) = 0;
  /// Nothing once the epoch is over.
  virtual std::optional<Request> next(size_t batch_size) = 0;
};

namespace detail {
inline std::optional<std::vector<size_t>> next_batch(ArrayRef<size_t> order, size_t& index,
                                                     size_t most) {
  const size_t count = std::min(most, order.size() - index);
  if (count == 0) return std::nullopt;
  return order.slice(std::exchange(index, index + count), count).vec();
}
}  // namespace detail

template <bool kShuffles>
class IndexSampler : public Sampler<> {
 public:
  explicit IndexSampler(size_t size) : order_(size) { IndexSampler::reset(); }

  void reset(std::optional<size_t> new_size = {}) override {
    order_.resize(new_size.value_or(order_.size()));
    std::iota(order_.begin(), order_.end(), 0);
    if (kShuffles) order_ = randperm(std::ssize(order_)).template to_vector<size_t>();
    index_ = 0;
  }
  std::optional<std::vector<size_t>> next(size_t batch_size) override {
    return detail::next_batch(order_, index_, batch_size);
  }
  size_t index() const { return index_; }

 private:
  std::vector<size_t> order_;
  size_t index_ = 0;
};
using RandomSampler = IndexSampler<true>;
using SequentialSampler = IndexSampler<false>;

/// One rank's share of each epoch. With duplicates, a few examples come twice so that the shares
/// are equal; without, a few are left out.
template <bool kShuffles>
class DistributedSampler : public Sampler<> {
 public:
  explicit DistributedSampler(size_t size, size_t num_replicas = 1, size_t rank = 0,
                              bool allow_duplicates = true)
      : size_(size), replicas_(num_replicas), rank_(rank), pads_(allow_duplicates) {
    if (rank >= num_replicas)
      throw ValueError("a sampler's rank must be below its count of replicas");
    DistributedSampler::reset();
  }

  /// Every rank shuffles alike, by this number, at its next `reset`.
  void set_epoch(size_t epoch) { epoch_ = epoch; }
  size_t epoch() const { return epoch_; }
  size_t index() const { return index_; }

  void reset(std::optional<size_t> new_size = {}) override {
    size_ = new_size.value_or(size_);
    const auto count = static_cast<int64_t>(size_);
    const auto order = (kShuffles ? randperm(count, Generator(epoch_)) : arange(count))
                           .template to_vector<size_t>();
    own_.resize((size_ + (pads_ ? replicas_ - 1 : 0)) / replicas_);
    for (size_t k = 0; k < own_.size(); ++k) own_[k] = order[(rank_ * own_.size() + k) % size_];
    index_ = 0;
  }
  std::optional<std::vector<size_t>> next(size_t batch_size) override {
    return detail::next_batch(own_, index_, batch_size);
  }

 private:
  size_t size_, replicas_, rank_;
  bool pads_;
  std::vector<size_t> own_;
  size_t epoch_ = 0, index_ = 0;
};
using DistributedRandomSampler = DistributedSampler<true>;
using DistributedSequentialSampler = DistributedSampler<false>;

}  // namespace samplers

/// Batches always come in order, and each worker has one under way, so the last two change nothing.
struct DataLoaderOptions {
  DataLoaderOptions(size_t batch_size = 1) : batch_size_(batch_size) {}
  WEFT_OPTION(size_t, batch_size);
  WEFT_OPTION(size_t, workers) = 0;
  WEFT_OPTION(bool, drop_last) = false;
  WEFT_OPTION(bool, enforce_ordering) = true;
  WEFT_OPTION(std::optional<size_t>, max_jobs);
};

/// A range of batches. Each `begin` starts an epoch. Each worker has a copy of the data set, and an
/// error of its own is thrown where its batch would have come.
template <typename Dataset, typename Sampler>
class StatelessDataLoader {
 public:
  using BatchType = typename Dataset::BatchType;

  class Iterator {
   public:
    using value_type = BatchType;
    using difference_type = std::ptrdiff_t;
    explicit Iterator(StatelessDataLoader* loader = nullptr) : loader_(loader) {}

    BatchType& operator*() const { return loader_->current_.value(); }
    BatchType* operator->() const { return &**this; }
    Iterator& operator++() {
      loader_->advance();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(const Iterator& other) const { return is_over() == other.is_over(); }

   private:
    bool is_over() const { return loader_ == nullptr || !loader_->current_; }
    StatelessDataLoader* loader_;
  };

  StatelessDataLoader(Dataset dataset, Sampler sampler, DataLoaderOptions options)
      : sampler_(std::move(sampler)), options_(options) {
    if (options.batch_size() == 0) throw ValueError("a loader's batch size cannot be 0");
    if constexpr (std::is_copy_constructible_v<Dataset>) {
      while (datasets_.size() + 1 < options.workers()) datasets_.push_back(dataset);
    }
    datasets_.push_back(std::move(dataset));
  }

  Iterator begin() {
    jobs_.clear();
    sampler_.reset(std::nullopt);
    advance();
    return Iterator(this);
  }
  Iterator end() { return Iterator(); }
  const DataLoaderOptions& options() const { return options_; }

 private:
  // A worker computes its batch too, or all the work would be left to the thread that reads it.
  template <typename Batch>
  static void compute(const Batch& batch) {
    if constexpr (std::same_as<Batch, Tensor>) {
      if (batch.defined()) eval(batch);
    } else if constexpr (requires { batch.begin()->data; }) {
      for (const auto& each : batch) compute(each);
    } else if constexpr (requires { typename Batch::DataType; }) {
      compute(batch.data);
      if constexpr (requires { batch.target; }) compute(batch.target);
    }
  }

  void start_jobs() {
    const bool has_workers = options_.workers() > 0;
    while (jobs_.size() < datasets_.size()) {
      auto request = sampler_.next(options_.batch_size());
      if (!request || (options_.drop_last() && request->size() < options_.batch_size())) return;
      Dataset* dataset = &datasets_[started_++ % datasets_.size()];
      jobs_.push_back(std::async(has_workers ? std::launch::async : std::launch::deferred,
                                 [dataset, has_workers, request = *std::move(request)] {
                                   BatchType batch = dataset->get_batch(request);
                                   if (has_workers) compute(batch);
                                   return batch;
                                 }));
    }
  }

  void advance() {
    current_.reset();
    start_jobs();
    if (jobs_.empty()) return;
    std::future<BatchType> job = std::move(jobs_.front());
    jobs_.pop_front();
    current_.emplace(job.get());
    start_jobs();
  }

  std::deque<Dataset> datasets_;
  Sampler sampler_;
  DataLoaderOptions options_;
  size_t started_ = 0;
  std::optional<BatchType> current_;
  std::deque<std::future<BatchType>> jobs_;  // They must end before the data sets do.
};

template <typename Dataset, typename Sampler>
auto make_data_loader(Dataset dataset, Sampler sampler, DataLoaderOptions options) {
  return std::make_unique<StatelessDataLoader<Dataset, Sampler>>(std::move(dataset),
                                                                 std::move(sampler), options);
}

template <typename Sampler = samplers::RandomSampler, typename Dataset>
auto make_data_loader(Dataset dataset, DataLoaderOptions options = {}) {
  const std::optional<size_t> size = dataset.size();
  if (!size) throw ValueError("make_data_loader: the data set has no size, so it needs a sampler");
  return std::make_unique<StatelessDataLoader<Dataset, Sampler>>(std::move(dataset), Sampler(*size),
                                                                 options);
}

}  // namespace weft::data
#pragma GCC visibility pop
