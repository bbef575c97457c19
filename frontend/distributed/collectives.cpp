// The collectives as users call them. A process that is not in the group does nothing.
#include <numeric>

#include "frontend/autograd/tangents.h"
#include "frontend/distributed/values.h"
#include "ir/layout.h"
#include "support/check.h"
#include "weft/custom_function.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft::distributed {

struct Work::State {
  // A result that no one waits for still lands.
  ~State() {
    try {
      if (land && std::uncaught_exceptions() == 0) finish();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no one is there to be told
    }
  }

  void finish() {
    if (const auto own = std::exchange(land, nullptr)) {
      own(promise.get());
    } else if (promise.request) {
      wait_for(*promise.request);
    }
  }

  Promise promise;
  std::function<void(const Tensor&)> land;
  std::function<int64_t()> source;
};

namespace {

using Tensors = std::vector<Tensor>;
using Landing = std::function<void(const Tensor&)>;

constexpr int64_t kMaxTag = kTagOfCheckpoints - 1;

Work work_for(Promise promise, Landing land, std::function<int64_t()> source = nullptr) {
  const auto state = std::make_shared<Work::State>();
  state->promise = std::move(promise);
  state->land = std::move(land);
  state->source = std::move(source);
  return Work(state);
}

Work run(const char* op, const Group& group, bool async_op, Landing land,
         absl::FunctionRef<Promise(GroupImpl&)> start) {
  GroupImpl& impl = impl_of(op, group);
  if (impl.rank < 0) return work_for({}, nullptr);
  const NoDerivatives untracked;
  const Work work = work_for(start(impl), std::move(land));
  if (!async_op) work.wait();
  return work;
}

Landing into(const Tensor& target) {
  return [target](const Tensor& result) { overwrite(target, result); };
}

Landing into_each(TensorList targets) {
  return [all = targets.vec()](const Tensor& result) {
    const Tensor flat = result.flatten();
    int64_t start = 0;
    for (const Tensor& target : all) {
      overwrite(target, flat.narrow(0, start, target.numel()));
      start += target.numel();
    }
  };
}

void check_holds(const char* op, const Tensor& whole, int64_t count, const Tensor& part) {
  WEFT_CHECK_AS(ValueError,
                whole.scalar_type() == part.scalar_type() && whole.numel() == count * part.numel(),
                "{}: {} of shape {} is not {} times {} of shape {}", op, whole.scalar_type(),
                whole.sizes(), count, part.scalar_type(), part.sizes());
}

void check_one_each(const char* op, const GroupImpl& group, TensorList tensors) {
  WEFT_CHECK_AS(ValueError, std::ssize(tensors) == group.size(),
                "{}: there are {} tensors for {} ranks", op, tensors.size(), group.size());
}

void check_each_like(const char* op, const GroupImpl& group, TensorList tensors,
                     const Tensor& model) {
  check_one_each(op, group, tensors);
  for (const Tensor& x : tensors) check_holds(op, x, 1, model);
}

Tensor joined(TensorList tensors) {
  Tensors flat;
  for (const Tensor& x : tensors) flat.push_back(x.flatten());
  return cat(flat);
}

Dims counts_of(TensorList tensors) {
  Dims counts;
  for (const Tensor& x : tensors) counts.push_back(x.numel());
  return counts;
}

// Of elements, from those of rows. No sizes stand for equal ones.
Dims counts_of(const char* op, const GroupImpl& group, const Tensor& x, IntArrayRef sizes) {
  Dims counts = sizes.empty() ? Dims(group.size(), x.size(0) / group.size()) : to_dims(sizes);
  WEFT_CHECK_AS(ValueError,
                std::ssize(counts) == group.size() && std::ranges::min(counts) >= 0 &&
                    std::accumulate(counts.begin(), counts.end(), int64_t{0}) == x.size(0),
                "{}: cannot split shape {} into {} for {} ranks", op, x.sizes(),
                IntArrayRef(counts), group.size());
  for (int64_t& count : counts) count *= product(x.sizes().slice(1));
  return counts;
}

// For one rank all the elements of x, and for the others none.
Dims only_for(const GroupImpl& group, int rank, const Tensor& x) {
  Dims counts(group.size(), 0);
  counts[rank] = x.numel();
  return counts;
}

int checked_peer(const char* op, const GroupImpl& group, int64_t rank, int64_t tag) {
  WEFT_CHECK_AS(ValueError, tag >= 0 && tag <= kMaxTag, "{}: the tag {} is not from 0 to {}", op,
                tag, kMaxTag);
  const int peer = group.place_of(op, rank);
  WEFT_CHECK_AS(ValueError, peer != group.rank, "{}: rank {} is this process", op, rank);
  return peer;
}

// A collective is linear: its tangent is the same collective `again`, and its gradient the
// `transpose`. Those two are differentiable themselves.
using Map = std::function<Tensor(const Tensor&)>;
Tensor linear(const char* name, const Tensor& x, const Map& apply, const Map& again,
              const Map& transpose) {
  const auto rule = [](const Map& map) {
    return [map](autograd::AutogradContext* /*context*/, const Tensors& given) {
      return Tensors{map(given[0])};
    };
  };
  return detail::apply_custom(
      name, {x}, [&](autograd::AutogradContext* /*context*/) { return Tensors{apply(x)}; },
      rule(transpose), rule(again))[0];
}

GroupImpl& member_of(const char* op, const Group& group) {
  GroupImpl& impl = impl_of(op, group);
  WEFT_CHECK_AS(ValueError, impl.rank >= 0, "{}: this process is not in the group", op);
  return impl;
}

}  // namespace

void Work::wait() const { state_->finish(); }

bool Work::is_completed() const {
  if (state_->promise.request && !has_ended(*state_->promise.request)) return false;
  wait();
  return true;
}

int64_t Work::source_rank() const {
  WEFT_CHECK(state_->source, "source_rank: only a receive has one");
  wait();
  return state_->source();
}

Work all_reduce(const Tensor& tensor, ReduceOp op, const Group& group, bool async_op) {
  const auto as_sparse = [tensor](const Tensor& sum) {
    tensor.set_data(sum.to_sparse(tensor.sparse_dim()));
  };
  return run("all_reduce", group, async_op, tensor.is_sparse() ? as_sparse : into(tensor),
             [&](GroupImpl& impl) { return reduced("all_reduce", impl, tensor.to_dense(), op); });
}

Work reduce(const Tensor& tensor, int64_t dst, ReduceOp op, const Group& group, bool async_op) {
  return run("reduce", group, async_op, get_rank() == dst ? into(tensor) : nullptr,
             [&](GroupImpl& impl) {
               impl.place_of("reduce", dst);
               return reduced("reduce", impl, tensor, op);
             });
}

Work broadcast(const Tensor& tensor, int64_t src, const Group& group, bool async_op) {
  return run("broadcast", group, async_op, get_rank() == src ? nullptr : into(tensor),
             [&](GroupImpl& impl) {
               return broadcast_from("broadcast", impl, tensor, impl.place_of("broadcast", src));
             });
}

Work all_gather(TensorList outputs, const Tensor& tensor, const Group& group, bool async_op) {
  return run("all_gather", group, async_op, into_each(outputs), [&](GroupImpl& impl) {
    check_one_each("all_gather", impl, outputs);
    check_holds("all_gather", outputs[impl.rank], 1, tensor);
    const Dims counts = counts_of(outputs);
    if (std::ranges::count(counts, tensor.numel()) == impl.size())
      return gathered("all_gather", impl, tensor);
    return exchanged("all_gather", impl, tensor.flatten().repeat(impl.size()),
                     Dims(impl.size(), tensor.numel()), counts);
  });
}

Work all_gather_into_tensor(const Tensor& output, const Tensor& input, const Group& group,
                            bool async_op) {
  return run("all_gather", group, async_op, into(output), [&](GroupImpl& impl) {
    check_holds("all_gather_into_tensor", output, impl.size(), input);
    return gathered("all_gather", impl, input);
  });
}

Work gather(const Tensor& tensor, TensorList outputs, int64_t dst, const Group& group,
            bool async_op) {
  const bool receives = get_rank() == dst;
  return run("gather", group, async_op, receives ? into_each(outputs) : nullptr,
             [&](GroupImpl& impl) {
               if (receives) check_each_like("gather", impl, outputs, tensor);
               return exchanged("gather", impl, tensor.flatten(),
                                only_for(impl, impl.place_of("gather", dst), tensor),
                                Dims(impl.size(), receives ? tensor.numel() : 0));
             });
}

Work scatter(const Tensor& tensor, TensorList inputs, int64_t src, const Group& group,
             bool async_op) {
  const bool sends = get_rank() == src;
  return run("scatter", group, async_op, into(tensor), [&](GroupImpl& impl) {
    if (sends) check_each_like("scatter", impl, inputs, tensor);
    return exchanged("scatter", impl, sends ? joined(inputs) : tensor.new_empty(0),
                     Dims(impl.size(), sends ? tensor.numel() : 0),
                     only_for(impl, impl.place_of("scatter", src), tensor));
  });
}

Work reduce_scatter(const Tensor& output, TensorList inputs, ReduceOp op, const Group& group,
                    bool async_op) {
  if (const GroupImpl& impl = impl_of("reduce_scatter", group); impl.rank >= 0)
    check_each_like("reduce_scatter", impl, inputs, output);
  return reduce_scatter_tensor(output, inputs.empty() ? output : joined(inputs), op, group,
                               async_op);
}

Work reduce_scatter_tensor(const Tensor& output, const Tensor& input, ReduceOp op,
                           const Group& group, bool async_op) {
  return run("reduce_scatter", group, async_op, into(output), [&](GroupImpl& impl) {
    check_holds("reduce_scatter_tensor", input, impl.size(), output);
    return reduced_row("reduce_scatter", impl, input.reshape({impl.size(), output.numel()}), op);
  });
}

Work all_to_all(TensorList outputs, TensorList inputs, const Group& group, bool async_op) {
  return run("all_to_all", group, async_op, into_each(outputs), [&](GroupImpl& impl) {
    for (const TensorList tensors : {outputs, inputs}) check_one_each("all_to_all", impl, tensors);
    return exchanged("all_to_all", impl, joined(inputs), counts_of(inputs), counts_of(outputs));
  });
}

Work all_to_all_single(const Tensor& output, const Tensor& input, IntArrayRef output_split_sizes,
                       IntArrayRef input_split_sizes, const Group& group, bool async_op) {
  return run("all_to_all", group, async_op, into(output), [&](GroupImpl& impl) {
    return exchanged("all_to_all", impl, input.flatten(),
                     counts_of("all_to_all", impl, input, input_split_sizes),
                     counts_of("all_to_all", impl, output, output_split_sizes));
  });
}

Work barrier(const Group& group, bool async_op) {
  return run("barrier", group, async_op, nullptr, [&](GroupImpl& impl) {
    return Promise{impl.size() > 1 ? impl.start("barrier", "barrier", {}) : nullptr};
  });
}

Work isend(const Tensor& tensor, int64_t dst, const Group& group, int64_t tag) {
  GroupImpl& impl = member_of("send", group);
  return work_for(
      {send_value(impl, tensor, checked_peer("send", impl, dst, tag), static_cast<int>(tag))},
      nullptr);
}

Work irecv(const Tensor& tensor, std::optional<int64_t> src, const Group& group, int64_t tag) {
  GroupImpl& impl = member_of("recv", group);
  const int64_t other = impl.ranks[(impl.rank + 1) % impl.size()];
  const int peer = checked_peer("recv", impl, src.value_or(other), tag);
  const auto sender = std::make_shared<int>();
  return work_for(receive_like(impl, tensor, src ? std::optional(peer) : std::nullopt,
                               static_cast<int>(tag), sender),
                  into(tensor),
                  [sender, own = impl.shared_from_this()] { return own->ranks[*sender]; });
}

void send(const Tensor& tensor, int64_t dst, const Group& group, int64_t tag) {
  const Work work = isend(tensor, dst, group, tag);
  if (!has_background_progress()) work.wait();
}

int64_t recv(const Tensor& tensor, std::optional<int64_t> src, const Group& group, int64_t tag) {
  return irecv(tensor, src, group, tag).source_rank();
}

Tensor functional::all_reduce(const Tensor& tensor, ReduceOp op, const Group& group) {
  const auto apply = [=](const Tensor& x) {
    return reduced("all_reduce", member_of("all_reduce", group), x, op).get();
  };
  const auto again = [=](const Tensor& x) {
    WEFT_CHECK(op == ReduceOp::SUM || op == ReduceOp::AVG,
               "all_reduce: only a sum or a mean has a derivative");
    return functional::all_reduce(x, op, group);
  };
  return linear("AllReduceBackward", tensor, apply, again, again);
}

Tensor functional::broadcast(const Tensor& tensor, int64_t src, const Group& group) {
  GroupImpl& impl = member_of("broadcast", group);
  const int root = impl.place_of("broadcast", src);
  return linear(
      "BroadcastBackward", tensor,
      [&](const Tensor& x) { return broadcast_from("broadcast", impl, x, root).get(); },
      [=](const Tensor& x) { return functional::broadcast(x, src, group); },
      [=, is_root = root == impl.rank](const Tensor& grad) {
        return where(full({}, is_root, kBool), functional::all_reduce(grad, ReduceOp::SUM, group),
                     0);
      });
}

Tensor functional::all_gather(const Tensor& tensor, const Group& group) {
  return linear(
      "AllGatherBackward", tensor,
      [&](const Tensor& x) {
        return gathered("all_gather", member_of("all_gather", group), x).get();
      },
      [=](const Tensor& x) { return functional::all_gather(x, group); },
      [=](const Tensor& grad) { return functional::reduce_scatter(grad, group); });
}

Tensor functional::reduce_scatter(const Tensor& rows, const Group& group) {
  GroupImpl& impl = member_of("reduce_scatter", group);
  WEFT_CHECK_AS(ValueError, rows.dim() > 0 && rows.size(0) == impl.size(),
                "reduce_scatter: shape {} has not a row for each of {} ranks", rows.sizes(),
                impl.size());
  return linear(
      "ReduceScatterBackward", rows,
      [&](const Tensor& x) { return reduced_row("reduce_scatter", impl, x, ReduceOp::SUM).get(); },
      [=](const Tensor& x) { return functional::reduce_scatter(x, group); },
      [=](const Tensor& grad) { return functional::all_gather(grad, group); });
}

Tensor functional::all_to_all(const Tensor& tensor, IntArrayRef output_split_sizes,
                              IntArrayRef input_split_sizes, const Group& group) {
  member_of("all_to_all", group);
  const Dims received = to_dims(output_split_sizes);
  const Dims sent = to_dims(input_split_sizes);
  const auto apply = [&](const Tensor& x) {
    Dims sizes = to_dims(x.sizes());
    if (!received.empty())
      sizes.at(0) = std::accumulate(received.begin(), received.end(), int64_t{0});
    const Tensor output = x.new_empty(sizes);
    all_to_all_single(output, x, received, sent, group);
    return output;
  };
  return linear(
      "AllToAllBackward", tensor, apply,
      [=](const Tensor& x) { return functional::all_to_all(x, received, sent, group); },
      [=](const Tensor& grad) { return functional::all_to_all(grad, sent, received, group); });
}

}  // namespace weft::distributed
