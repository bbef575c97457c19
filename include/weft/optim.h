// Optimisers, in libtorch's spelling. A step records ordinary ops, which fuse with the backward
// pass.
#pragma once
#include <filesystem>
#include <functional>
#include <memory>
#include <tuple>

#include "weft/archive.h"
#include "weft/option.h"
#include "weft/ordered_dict.h"
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {
namespace optim {

class OptimizerOptions {
 public:
  using Visit = std::function<void(const char* name, double& number)>;

  virtual ~OptimizerOptions() = default;
  virtual std::unique_ptr<OptimizerOptions> clone() const = 0;
  virtual double get_lr() const = 0;
  virtual void set_lr(double lr) = 0;
  /// Shows each option that a checkpoint keeps, and takes any change to it. By default that is
  /// `lr`.
  virtual void visit(const Visit& each);
};

/// A base for `Options` that have an `lr`.
template <typename Options>
class OptimizerCloneableOptions : public OptimizerOptions {
 public:
  std::unique_ptr<OptimizerOptions> clone() const override {
    return std::make_unique<Options>(static_cast<const Options&>(*this));
  }
  double get_lr() const override { return static_cast<const Options&>(*this).lr(); }
  void set_lr(double lr) override { static_cast<Options&>(*this).lr(lr); }

 private:
  friend Options;
  OptimizerCloneableOptions() = default;
};

/// Parameters that share options. Without its own, a group gets the optimiser's.
class OptimizerParamGroup {
 public:
  OptimizerParamGroup(std::vector<Tensor> params,
                      std::unique_ptr<OptimizerOptions> options = nullptr)
      : params_(std::move(params)), options_(std::move(options)) {}
  OptimizerParamGroup(const OptimizerParamGroup& other)
      : params_(other.params_), options_(other.options_ ? other.options_->clone() : nullptr) {}
  OptimizerParamGroup(OptimizerParamGroup&&) = default;
  OptimizerParamGroup& operator=(OptimizerParamGroup&&) = default;

  const std::vector<Tensor>& params() const { return params_; }
  bool has_options() const { return options_ != nullptr; }
  OptimizerOptions& options() const;
  void set_options(std::unique_ptr<OptimizerOptions> options) { options_ = std::move(options); }

 private:
  std::vector<Tensor> params_;
  std::unique_ptr<OptimizerOptions> options_;
};

class Optimizer {
 public:
  using LossClosure = std::function<Tensor()>;

  Optimizer(const std::vector<OptimizerParamGroup>& groups,
            std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// Calls the closure, if any, with gradients on. Then it updates each parameter that has a
  /// gradient. An error, now or at a later read, takes back all of the updates or none.
  virtual Tensor step(LossClosure closure = nullptr);
  void zero_grad(bool set_to_none = true) const;

  void add_param_group(const OptimizerParamGroup& group);
  std::vector<OptimizerParamGroup>& param_groups() { return groups_; }
  const std::vector<OptimizerParamGroup>& param_groups() const { return groups_; }
  OptimizerOptions& defaults() const { return *defaults_; }

  /// Under names such as `param_groups.0.lr`, `state.3.step` and `state.3.exp_avg`.
  virtual TensorMap state_dict() const;
  /// Throws, and changes nothing, unless the state is of such an optimiser over such parameters.
  virtual void load_state_dict(const TensorMap& state);
  void save(serialize::OutputArchive& archive) const {
    for (const auto& item : state_dict()) archive.write(item.key(), item.value());
  }
  void load(serialize::InputArchive& archive) { load_state_dict(archive.tensors()); }

 protected:
  struct State {
    int64_t step = 0;   ///< How many updates there have been, the one under way included.
    TensorMap tensors;  ///< Each has the parameter's shape.
    /// Once a step has been captured, `step` as a tensor, which the program counts up.
    std::shared_ptr<Tensor> counted = std::make_shared<Tensor>();
  };
  /// A subclass overrides this, or else `step`.
  virtual void update(const Tensor& parameter, const OptimizerOptions& options, State& state);

  /// For one that keeps all its state, in any shapes, with its first parameter.
  State& joint_state();
  virtual bool has_joint_state() const { return false; }
  std::vector<Tensor> all_parameters() const;

 private:
  std::vector<OptimizerParamGroup> groups_;
  std::unique_ptr<OptimizerOptions> defaults_;
  /// Shared only with what would take a step back.
  std::shared_ptr<std::vector<State>> states_ = std::make_shared<std::vector<State>>();
};

struct SGDOptions : OptimizerCloneableOptions<SGDOptions> {
  SGDOptions(double lr) : lr_(lr) {}
  void visit(const Visit& each) override;
  WEFT_OPTION(double, lr);
  WEFT_OPTION(double, momentum) = 0;
  WEFT_OPTION(double, dampening) = 0;
  WEFT_OPTION(double, weight_decay) = 0;
  WEFT_OPTION(bool, nesterov) = false;
};

class SGD : public Optimizer {
 public:
  SGD(const std::vector<OptimizerParamGroup>& groups, const SGDOptions& defaults);
  SGD(std::vector<Tensor> params, const SGDOptions& defaults)
      : SGD(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

 protected:
  void update(const Tensor& parameter, const OptimizerOptions& options, State& state) override;
};

/// With `kDecoupled`, it is AdamW.
template <bool kDecoupled>
struct BasicAdamOptions : OptimizerCloneableOptions<BasicAdamOptions<kDecoupled>> {
  using betas_t = std::tuple<double, double>;
  BasicAdamOptions(double lr = 1e-3) : lr_(lr) {}
  void visit(const OptimizerOptions::Visit& each) override;
  WEFT_OPTION(double, lr);
  WEFT_OPTION(betas_t, betas) = { 0.9, 0.999 };
  WEFT_OPTION(double, eps) = 1e-8;
  WEFT_OPTION(double, weight_decay) = kDecoupled ? 1e-2 : 0;
  WEFT_OPTION(bool, amsgrad) = false;
};

template <bool kDecoupled>
class BasicAdam : public Optimizer {
 public:
  using Options = BasicAdamOptions<kDecoupled>;
  explicit BasicAdam(const std::vector<OptimizerParamGroup>& groups, const Options& defaults = {});
  explicit BasicAdam(std::vector<Tensor> params, const Options& defaults = {})
      : BasicAdam(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

 protected:
  void update(const Tensor& parameter, const OptimizerOptions& options, State& state) override;
};

using AdamOptions = BasicAdamOptions<false>;
using AdamWOptions = BasicAdamOptions<true>;
using Adam = BasicAdam<false>;
using AdamW = BasicAdam<true>;

struct AdagradOptions : OptimizerCloneableOptions<AdagradOptions> {
  AdagradOptions(double lr = 1e-2) : lr_(lr) {}
  void visit(const Visit& each) override;
  WEFT_OPTION(double, lr);
  WEFT_OPTION(double, lr_decay) = 0;
  WEFT_OPTION(double, weight_decay) = 0;
  WEFT_OPTION(double, initial_accumulator_value) = 0;
  WEFT_OPTION(double, eps) = 1e-10;
};

class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const std::vector<OptimizerParamGroup>& groups,
                   const AdagradOptions& defaults = {});
  explicit Adagrad(std::vector<Tensor> params, const AdagradOptions& defaults = {})
      : Adagrad(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

 protected:
  void update(const Tensor& parameter, const OptimizerOptions& options, State& state) override;
};

struct RMSpropOptions : OptimizerCloneableOptions<RMSpropOptions> {
  RMSpropOptions(double lr = 1e-2) : lr_(lr) {}
  void visit(const Visit& each) override;
  WEFT_OPTION(double, lr);
  WEFT_OPTION(double, alpha) = 0.99;
  WEFT_OPTION(double, eps) = 1e-8;
  WEFT_OPTION(double, weight_decay) = 0;
  WEFT_OPTION(double, momentum) = 0;
  WEFT_OPTION(bool, centered) = false;
};

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<OptimizerParamGroup>& groups,
                   const RMSpropOptions& defaults = {});
  explicit RMSprop(std::vector<Tensor> params, const RMSpropOptions& defaults = {})
      : RMSprop(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}

 protected:
  void update(const Tensor& parameter, const OptimizerOptions& options, State& state) override;
};

struct LBFGSOptions : OptimizerCloneableOptions<LBFGSOptions> {
  LBFGSOptions(double lr = 1) : lr_(lr) {}
  void visit(const Visit& each) override;
  WEFT_OPTION(double, lr);
  WEFT_OPTION(int64_t, max_iter) = 20;
  WEFT_OPTION(std::optional<int64_t>, max_eval);
  WEFT_OPTION(double, tolerance_grad) = 1e-7;
  WEFT_OPTION(double, tolerance_change) = 1e-9;
  WEFT_OPTION(int64_t, history_size) = 100;
  WEFT_OPTION(std::optional<std::string>, line_search_fn);
};

class LBFGS : public Optimizer {
 public:
  explicit LBFGS(const std::vector<OptimizerParamGroup>& groups, const LBFGSOptions& defaults = {});
  explicit LBFGS(std::vector<Tensor> params, const LBFGSOptions& defaults = {})
      : LBFGS(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
  /// It needs the closure, and calls it many times.
  Tensor step(LossClosure closure) override;

 protected:
  bool has_joint_state() const override { return true; }
};

/// Sets the learning rate of each of an optimiser's groups at each step.
class LRScheduler {
 public:
  explicit LRScheduler(Optimizer& optimizer) : optimizer_(optimizer) {}
  virtual ~LRScheduler() = default;
  void step();

 protected:
  virtual std::vector<double> get_lrs() = 0;
  std::vector<double> get_current_lrs() const;

  unsigned step_count_ = 0;

 private:
  Optimizer& optimizer_;
};

class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, unsigned step_size, double gamma = 0.1);

 protected:
  std::vector<double> get_lrs() override;

 private:
  unsigned step_size_;
  double gamma_;
};

/// Multiplies the learning rates by `factor` once a metric has not improved for `patience` steps.
class ReduceLROnPlateauScheduler {
 public:
  enum SchedulerMode : uint8_t { min, max };
  enum ThresholdMode : uint8_t { rel, abs };
  explicit ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode = min,
                                      float factor = 0.1F, int patience = 10,
                                      double threshold = 1e-4, ThresholdMode threshold_mode = rel,
                                      int cooldown = 0, std::vector<float> min_lr = {},
                                      double eps = 1e-8)
      : optimizer_(optimizer),
        sign_(mode == min ? 1 : -1),
        factor_(factor),
        threshold_(threshold),
        eps_(eps),
        is_relative_(threshold_mode == rel),
        patience_(patience),
        cooldown_(cooldown),
        min_lr_(std::move(min_lr)) {}
  void step(float metric);

 private:
  Optimizer& optimizer_;
  double sign_, factor_, threshold_, eps_;
  bool is_relative_;
  int patience_, cooldown_, bad_steps_ = 0, resting_ = 0;
  std::vector<float> min_lr_;
  std::optional<double> best_;
};

}  // namespace optim

/// An optimiser's `state_dict`, as weft/serialize.h saves and loads any map.
void save(const optim::Optimizer& optimizer, const std::filesystem::path& path);
void load(optim::Optimizer& optimizer, const std::filesystem::path& path);

}  // namespace weft
#pragma GCC visibility pop
