// Data sets, and transforms of them.
#pragma once
#include <filesystem>
#include <functional>

#include "weft/factories.h"
#include "weft/functions.h"

#pragma GCC visibility push(default)
namespace weft::data {

namespace example {
using NoTarget = void;
}

template <typename Data = Tensor, typename Target = Tensor>
struct Example {
  using DataType = Data;
  using TargetType = Target;
  Data data;
  Target target;
};

template <typename Data>
struct Example<Data, example::NoTarget> {
  using DataType = Data;
  Example() = default;
  Example(Data data) : data(std::move(data)) {}
  operator const Data&() const { return data; }
  Data data;
};
using TensorExample = Example<Tensor, example::NoTarget>;

namespace transforms {

/// Changes a whole batch.
template <typename Input, typename Output>
struct BatchTransform {
  using InputBatchType = Input;
  using OutputBatchType = Output;
  virtual ~BatchTransform() = default;
  virtual Output apply_batch(Input batch) = 0;
};

/// Changes each example.
template <typename Input, typename Output>
struct Transform : BatchTransform<std::vector<Input>, std::vector<Output>> {
  using InputType = Input;
  using OutputType = Output;
  virtual Output apply(Input input) = 0;
  std::vector<Output> apply_batch(std::vector<Input> batch) override {
    std::vector<Output> changed;
    changed.reserve(batch.size());
    for (Input& input : batch) changed.push_back(apply(std::move(input)));
    return changed;
  }
};

template <typename Input, typename Output = Input>
struct BatchLambda : BatchTransform<Input, Output> {
  explicit BatchLambda(std::function<Output(Input)> function) : function(std::move(function)) {}
  Output apply_batch(Input batch) override { return function(std::move(batch)); }
  std::function<Output(Input)> function;
};

template <typename Input, typename Output = Input>
struct Lambda : Transform<Input, Output> {
  explicit Lambda(std::function<Output(Input)> function) : function(std::move(function)) {}
  Output apply(Input input) override { return function(std::move(input)); }
  std::function<Output(Input)> function;
};

/// Changes each example's data.
template <typename Target = Tensor>
struct TensorTransform : Transform<Example<Tensor, Target>, Example<Tensor, Target>> {
  virtual Tensor operator()(Tensor input) = 0;
  Example<Tensor, Target> apply(Example<Tensor, Target> input) override {
    input.data = (*this)(std::move(input.data));
    return input;
  }
};

template <typename Target = Tensor>
struct TensorLambda : TensorTransform<Target> {
  explicit TensorLambda(std::function<Tensor(Tensor)> function) : function(std::move(function)) {}
  Tensor operator()(Tensor input) override { return function(std::move(input)); }
  std::function<Tensor(Tensor)> function;
};

/// With a mean and a standard deviation for each channel of an image, or one for all.
template <typename Target = Tensor>
struct Normalize : TensorTransform<Target> {
  Normalize(ArrayRef<double> mean, ArrayRef<double> stddev)
      : mean(tensor(mean, kFloat32).view({-1, 1, 1})),
        stddev(tensor(stddev, kFloat32).view({-1, 1, 1})) {}
  Tensor operator()(Tensor input) override { return (input - mean) / stddev; }
  Tensor mean, stddev;
};

template <typename T, typename Batch = std::vector<T>>
using Collation = BatchTransform<Batch, T>;
template <typename T, typename Batch = std::vector<T>>
using Collate = BatchLambda<Batch, T>;

/// Joins a batch's examples into one.
template <typename T = Example<>>
struct Stack : Collation<T> {
  T apply_batch(std::vector<T> batch) override {
    const auto stacked = [&](Tensor T::* field) {
      std::vector<Tensor> all;
      all.reserve(batch.size());
      for (T& each : batch) all.push_back(std::move(each.*field));
      return stack(all);
    };
    if constexpr (std::same_as<T, TensorExample>) {
      return stacked(&T::data);
    } else {
      return {stacked(&T::data), stacked(&T::target)};
    }
  }
};

}  // namespace transforms

namespace datasets {

template <typename Source, typename Transform>
class MapDataset;

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): programs derive from these as libtorch lets
// them
template <typename Self, typename Batch = std::vector<Example<>>,
          typename Request = ArrayRef<size_t>>
class BatchDataset {
 public:
  using SelfType = Self;
  using BatchType = Batch;
  using BatchRequestType = Request;

  virtual ~BatchDataset() = default;
  virtual Batch get_batch(Request request) = 0;
  virtual std::optional<size_t> size() const = 0;

  template <typename Transform>
  MapDataset<Self, Transform> map(Transform transform) & {
    return {static_cast<Self&>(*this), std::move(transform)};
  }
  template <typename Transform>
  MapDataset<Self, Transform> map(Transform transform) && {
    return {std::move(static_cast<Self&>(*this)), std::move(transform)};
  }
};

/// A subclass has `get` and `size`.
template <typename Self, typename Single = Example<>>
class Dataset : public BatchDataset<Self, std::vector<Single>> {
 public:
  using ExampleType = Single;
  virtual Single get(size_t index) = 0;
  std::vector<Single> get_batch(ArrayRef<size_t> indices) override {
    std::vector<Single> batch;
    batch.reserve(indices.size());
    for (const size_t index : indices) batch.push_back(get(index));
    return batch;
  }
};
// NOLINTEND(bugprone-crtp-constructor-accessibility)

template <typename Source, typename Transform>
class MapDataset
    : public BatchDataset<MapDataset<Source, Transform>, typename Transform::OutputBatchType,
                          typename Source::BatchRequestType> {
 public:
  MapDataset(Source source, Transform transform)
      : source_(std::move(source)), transform_(std::move(transform)) {}
  typename Transform::OutputBatchType get_batch(
      typename Source::BatchRequestType request) override {
    return transform_.apply_batch(source_.get_batch(std::move(request)));
  }
  std::optional<size_t> size() const override { return source_.size(); }
  const Source& dataset() const { return source_; }

 private:
  Source source_;
  Transform transform_;
};

/// The rows of one tensor.
struct TensorDataset : Dataset<TensorDataset, TensorExample> {
  explicit TensorDataset(Tensor tensor) : tensor(std::move(tensor)) {}
  explicit TensorDataset(const std::vector<Tensor>& rows) : tensor(stack(rows)) {}
  TensorExample get(size_t index) override { return tensor[static_cast<int64_t>(index)]; }
  std::optional<size_t> size() const override { return tensor.size(0); }
  Tensor tensor;
};

/// Images of [1, 28, 28] from 0 to 1, and their labels. `root` has MNIST's four files, or
/// Fashion-MNIST's, gzipped or not.
class MNIST : public Dataset<MNIST> {
 public:
  enum class Mode : uint8_t { kTrain, kTest };
  explicit MNIST(const std::filesystem::path& root, Mode mode = Mode::kTrain);

  Example<> get(size_t index) override {
    return {images_[static_cast<int64_t>(index)], targets_[static_cast<int64_t>(index)]};
  }
  std::optional<size_t> size() const override { return images_.size(0); }
  bool is_train() const { return mode_ == Mode::kTrain; }
  const Tensor& images() const { return images_; }
  const Tensor& targets() const { return targets_; }

 private:
  Mode mode_;
  Tensor images_, targets_;
};

}  // namespace datasets

using datasets::BatchDataset;
using datasets::Dataset;

}  // namespace weft::data
#pragma GCC visibility pop
