// Forward mode on the trace. A value's tangent is kept in its history, and recorded together with
// the op, by the rules of passes/transforms/forward_mode.h. So it follows views, writes, `detach`
// and the ops' own derivatives just as gradients do. It needs no grad mode and saves nothing.
//
// Each call of `jvp` is a *level* with tangents of its own. A tangent is computed with only the
// levels outside its own, which gives it tangents in turn.
#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

class DualLevel {
 public:
  DualLevel();
  ~DualLevel();
  DualLevel(const DualLevel&) = delete;
  DualLevel& operator=(const DualLevel&) = delete;

  /// Of those for which ops compute tangents. Null outside forward mode.
  static DualLevel* innermost() { return active; }
  DualLevel* outer() const { return outer_; }

  /// No value stands for 0.
  Variable tangent_of(const HistoryRef& history, int part = 0) const;
  void set_tangent(const HistoryRef& history, const Variable& tangent, int part = 0);
  /// The same value, with the tangents of the outer levels only.
  Variable primal_of(const Variable& x) const;

  /// While it lives, only `level`, which may be null, and those outside it count.
  class Limit {
   public:
    explicit Limit(DualLevel* level) : previous_(std::exchange(active, level)) {}
    ~Limit() { active = previous_; }
    Limit(const Limit&) = delete;
    Limit& operator=(const Limit&) = delete;

   private:
    DualLevel* previous_;
  };
  /// The innermost with no limit.
  static DualLevel* newest() { return last_opened; }

 private:
  friend void map_tangents(const History&, const HistoryRef&,
                           absl::FunctionRef<Variable(const Variable&)>);

  static constinit inline thread_local DualLevel* active = nullptr;
  static constinit inline thread_local DualLevel* last_opened = nullptr;
  const uint64_t number_;
  DualLevel *outer_, *opened_before_;
  // A tangent that requires grad may lead back to the history that holds it.
  std::vector<HistoryRef> in_cycles_;
};

/// Gives a new history its tangents, from its operands'.
void find_tangents(const HistoryRef& history);
/// Gives `to` what `change` makes of each tangent of `from`.
void map_tangents(const History& from, const HistoryRef& to,
                  absl::FunctionRef<Variable(const Variable&)> change);
/// Whether it has one that counts now.
bool has_tangent(const HistoryRef& history);

/// For a scope in which ops have no derivatives, in either mode.
class NoDerivatives {
 public:
  NoDerivatives();
  ~NoDerivatives();
  NoDerivatives(const NoDerivatives&) = delete;
  NoDerivatives& operator=(const NoDerivatives&) = delete;

 private:
  DualLevel::Limit limit_{nullptr};
  bool had_grad_mode_;
};

}  // namespace weft
