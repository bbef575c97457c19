// What the entry point of an op in autocast.txt does first: it calls itself on converted operands.
// The casts are ordinary ops, so they fuse with what makes and what reads them.
#pragma once
#include <deque>
#include <utility>
#include "frontend/ops/run_op.h"

namespace weft {

inline constinit thread_local bool is_autocasting = false;

inline constinit thread_local bool is_autocasting_within = false;

/// An op that another calls is a part of that one, and keeps its operands unless that says so.
inline bool autocast_applies() {
  return is_autocasting && (is_autocasting_within || current_op() == nullptr);
}

/// For the call of an op whose policy is `within`.
class AutocastWithin {
 public:
  AutocastWithin() = default;
  ~AutocastWithin() { is_autocasting_within = previous_; }
  AutocastWithin(const AutocastWithin&) = delete;
  AutocastWithin& operator=(const AutocastWithin&) = delete;

 private:
  bool previous_ = std::exchange(is_autocasting_within, autocast_applies());
};

/// For a scope in which ops keep their operands.
class NoAutocast {
 public:
  NoAutocast() = default;
  ~NoAutocast() { is_autocasting = previous_; }
  NoAutocast(const NoAutocast&) = delete;
  NoAutocast& operator=(const NoAutocast&) = delete;

 private:
  bool previous_ = std::exchange(is_autocasting, false);
};

/// Converts one call's operands. Only floats of at most 32 bits are, on a device that has it on.
class Autocast : private NoAutocast {
 public:
  enum Policy : uint8_t { kNone, kLower, kFloat32, kWidest };
  Autocast(Policy on_cpu, Policy on_cuda, Givens operands);

  Tensor operator()(const Tensor& tensor) const;
  template <typename T>
  std::optional<T> operator()(const std::optional<T>& given) const {
    return given ? std::optional((*this)(*given)) : std::nullopt;
  }
  std::vector<Tensor> operator()(TensorList tensors) const;
  /// The result lasts as long as this object.
  Operand operator()(const Operand& operand) const;

 private:
  DeviceType device_ = kCPU;
  std::optional<ScalarType> dtype_;
  mutable std::deque<Tensor> converted_;
};

}  // namespace weft
