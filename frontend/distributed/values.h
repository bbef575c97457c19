// Collectives on values: each computes its operand, starts, and promises a new tensor with no
// history. Ranks are places in the group, of which this process is a member.
#pragma once
#include "frontend/distributed/group.h"

namespace weft::distributed {

struct Promise {
  /// Waits, and throws if the collective failed.
  Tensor get() const;
  /// The promise of what `change` makes of the result.
  Promise then(std::function<Tensor(const Tensor&)> change) const;

  std::shared_ptr<Request> request;  ///< Null in a group of one.
  std::function<Tensor()> result;
};

// `op` is static, and names the call in errors, in `dump` and in profiles.

Promise reduced(const char* op, GroupImpl& group, const Tensor& x, ReduceOp how);
/// x has a row for each rank, which gets the reduction of those.
Promise reduced_row(const char* op, GroupImpl& group, const Tensor& x, ReduceOp how);
/// With a row from each rank.
Promise gathered(const char* op, GroupImpl& group, const Tensor& x);
/// On other ranks, only x's shape and dtype count.
Promise broadcast_from(const char* op, GroupImpl& group, const Tensor& x, int root);
/// x is a vector with so many elements for each rank in turn, and so is the result.
Promise exchanged(const char* op, GroupImpl& group, const Tensor& x, IntArrayRef sent,
                  IntArrayRef received);

/// Users have the tags below it. MPI need not allow any above the next.
inline constexpr int kTagOfCheckpoints = 32766;
std::shared_ptr<Request> send_value(GroupImpl& group, const Tensor& x, int peer, int tag);
Promise receive_like(GroupImpl& group, const Tensor& x, std::optional<int> peer, int tag,
                     std::shared_ptr<int> sender);

/// Each rank's text.
std::vector<std::string> gathered_texts(const char* op, GroupImpl& group, const std::string& own);

/// Starts giving each tensor the root's values, in as few collectives as their dtypes allow. The
/// result waits for those, and then writes the tensors.
std::function<void()> start_sharing(const char* op, GroupImpl& group, TensorList tensors, int root);

/// Gives a tensor those elements, unseen by autograd.
void overwrite(const Tensor& target, const Tensor& elements);

}  // namespace weft::distributed
