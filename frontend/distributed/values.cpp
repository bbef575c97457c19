#include "frontend/distributed/values.h"

#include <cmath>
#include <map>
#include <numeric>

#include "frontend/autograd/tangents.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/inspect/origins.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/pending.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft::distributed {
namespace {

using Kind = Transfer::Kind;
using Combiner = Transfer::Combiner;

constexpr std::array kOpNames{"sum", "mean", "product", "minimum", "maximum", "and", "or", "xor"};

std::string type_text(const Tensor& x) { return fmt::format("{}{}", x.scalar_type(), x.sizes()); }

int64_t bytes_of(const Tensor& x) { return x.numel() * x.element_size(); }

// A value is never written to while this refers to its memory.
BufferRef memory_of(const char* op, const Tensor& x, Device device) {
  const NodeRef value = read(x).value;
  if (value->is_example) refuse_to_read_example(op);
  evaluate({value}, op);
  const bool fits = value->device == device && value->buffer->is_own();
  return fits ? value->buffer : copy_of_bytes(*value->buffer, 0, value->bytes(), device);
}

// In a graph, it is an input that has the collective's name.
std::function<Tensor()> tensor_in(const char* op, BufferRef memory, const Tensor& model,
                                  Dims sizes) {
  const ScalarType dtype = model.scalar_type();
  Origin origin = current_origin() != nullptr ? *current_origin() : Origin();
  origin.op = op;
  if (isComplexType(dtype)) sizes.push_back(2);
  return [=, memory = std::move(memory), origin = intern(origin), device = model.device()] {
    const NodeRef value = evaluated_node(stored_type(dtype), sizes, memory);
    value->origin = origin;
    value->cause = op;
    return make_tensor(
        Variable{value, {}, isComplexType(dtype), isBarebonesUnsignedType(dtype)}.moved_to(device));
  };
}

Promise at_once(const Tensor& x) {
  return {nullptr, [copy = x.detach().clone()] { return copy; }};
}

// `transfer` gets its memory here. If that fails, the other ranks are told, and do not wait.
Promise start(const char* op, GroupImpl& group, const std::string& text, const Tensor& x,
              const Dims& sizes, Transfer transfer) {
  const std::string call =
      fmt::format("{} of {}{}", op, text, group.gpus && x.is_cuda() ? " on a GPU" : "");
  try {
    const Device device = group.device_for(x.device());
    if (transfer.kind != Kind::kBroadcast || transfer.root == group.rank)
      transfer.source = memory_of(op, x, device);
    transfer.target = transfer.kind == Kind::kBroadcast && transfer.source
                          ? transfer.source
                          : BufferRef::make(product(sizes) * x.element_size(), device);
  } catch (const std::exception&) {
    group.start(op, call, {}, true);
    throw;
  }
  std::function<Tensor()> result = tensor_in(op, transfer.target, x, sizes);
  return {group.start(op, call, std::move(transfer)), std::move(result)};
}

// What MPI and NCCL both compute with. A half is summed in float32, and rounded once.
ScalarType wire_type(ScalarType dtype) {
  if (dtype == kBool) return kUInt8;
  return dtype == kInt16 ? kInt32 : widened(dtype);
}

Combiner combiner_of(ReduceOp how, ScalarType dtype) {
  if (how == ReduceOp::MIN) return Combiner::kMin;
  if (how == ReduceOp::MAX) return Combiner::kMax;
  if (dtype == kBool) return how == ReduceOp::PRODUCT ? Combiner::kMin : Combiner::kMax;
  return how == ReduceOp::PRODUCT ? Combiner::kProduct : Combiner::kSum;
}

bool needs_own_fold(ReduceOp how, ScalarType dtype) {
  return how >= ReduceOp::BAND || isBarebonesUnsignedType(dtype) ||
         (isComplexType(dtype) && how != ReduceOp::SUM && how != ReduceOp::AVG);
}

Tensor combined(ReduceOp how, const Tensor& a, const Tensor& b) {
  switch (how) {
    case ReduceOp::PRODUCT: return a * b;
    case ReduceOp::MIN: return where(b < a, b, a);
    case ReduceOp::MAX: return where(a < b, b, a);
    case ReduceOp::BAND: return a & b;
    case ReduceOp::BOR: return a | b;
    case ReduceOp::BXOR: return a ^ b;
    default: return a + b;
  }
}

// For what the libraries cannot do, each rank folds all the ranks' elements itself.
Promise folded(const char* op, GroupImpl& group, const Tensor& x, ReduceOp how, bool scatters) {
  combined(how, x, x);
  return gathered(op, group, x).then([=, rank = group.rank](const Tensor& all) {
    const std::vector<Tensor> each = (scatters ? all.select(1, rank) : all).unbind();
    Tensor result = each[0];
    for (const Tensor& next : std::span(each).subspan(1)) result = combined(how, result, next);
    return result;
  });
}

Promise reduction(const char* op, GroupImpl& group, const Tensor& given, ReduceOp how,
                  bool scatters) {
  const NoDerivatives untracked;
  const ScalarType dtype = given.scalar_type();
  WEFT_CHECK(how != ReduceOp::AVG || is_inexact(dtype), "{}: {} has no mean. Take the sum.", op,
             dtype);
  if (group.size() == 1) return at_once(scatters ? given[0] : given);
  if (needs_own_fold(how, dtype)) return folded(op, group, given, how, scatters);
  // The libraries may lose a NaN in a comparison, so it goes as a flag beside the number.
  const bool flags = isFloatingType(dtype) && (how == ReduceOp::MIN || how == ReduceOp::MAX);
  Tensor x = given.is_complex() ? view_as_real(given) : given;
  x = x.to(wire_type(x.scalar_type()));
  if (flags)
    x = stack(
        {where(x.isnan(), 0, x), x.isnan().to(x.scalar_type()) * (how == ReduceOp::MAX ? 1 : -1)},
        -1);
  const Dims sizes = to_dims(x.sizes().slice(scatters ? 1 : 0));
  const std::string text =
      fmt::format("{} by {}", type_text(given), kOpNames[static_cast<size_t>(how)]);
  return start(op, group, text, x, sizes,
               {.kind = scatters ? Kind::kReduceScatter : Kind::kAllReduce,
                .bytes = product(sizes) * x.element_size(),
                .dtype = x.scalar_type(),
                .combiner = combiner_of(how, dtype)})
      .then([=, count = group.size()](Tensor result) {
        if (flags) result = where(result.select(-1, 1) != 0, NAN, result.select(-1, 0));
        if (how == ReduceOp::AVG) result = result / count;
        return (isComplexType(dtype) ? view_as_complex(result) : result).to(dtype);
      });
}

// Over all the ranks, what is sent cancels what is expected.
void check_counts_match(const char* op, GroupImpl& group, IntArrayRef sent, IntArrayRef received) {
  const auto hash = [](int from, int to, int64_t count) {
    return std::hash<std::string>()(fmt::format("{} {} {}", from, to, count));
  };
  size_t balance = 0;
  for (int peer = 0; peer < group.size(); ++peer)
    balance += hash(group.rank, peer, sent[peer]) - hash(peer, group.rank, received[peer]);
  const Tensor own = tensor(static_cast<int64_t>(balance));
  WEFT_CHECK(reduced(op, group, own, ReduceOp::SUM).get().item<int64_t>() == 0,
             "{}: a rank expects another count of elements than it is sent. Rank {} sends {}, and "
             "expects {}.",
             op, group.ranks[group.rank], sent, received);
}

std::vector<Transfer::Part> parts_of(IntArrayRef counts, int64_t width) {
  std::vector<Transfer::Part> parts;
  int64_t offset = 0;
  for (int peer = 0; peer < std::ssize(counts); offset += counts[peer++] * width) {
    if (counts[peer] > 0) parts.push_back({peer, offset, counts[peer] * width});
  }
  return parts;
}

}  // namespace

Tensor Promise::get() const {
  if (request) wait_for(*request);
  const NoDerivatives untracked;
  return result();
}

Promise Promise::then(std::function<Tensor(const Tensor&)> change) const {
  return {request, [first = result, change = std::move(change)] { return change(first()); }};
}

Promise reduced(const char* op, GroupImpl& group, const Tensor& x, ReduceOp how) {
  return reduction(op, group, x, how, false);
}

Promise reduced_row(const char* op, GroupImpl& group, const Tensor& x, ReduceOp how) {
  return reduction(op, group, x, how, true);
}

Promise gathered(const char* op, GroupImpl& group, const Tensor& x) {
  if (group.size() == 1) return at_once(x.unsqueeze(0));
  Dims sizes = to_dims(x.sizes());
  sizes.insert(sizes.begin(), group.size());
  return start(op, group, type_text(x), x, sizes, {.kind = Kind::kAllGather, .bytes = bytes_of(x)});
}

Promise broadcast_from(const char* op, GroupImpl& group, const Tensor& x, int root) {
  if (group.size() == 1) return at_once(x);
  return start(op, group, fmt::format("{} from rank {}", type_text(x), group.ranks[root]), x,
               to_dims(x.sizes()), {.kind = Kind::kBroadcast, .bytes = bytes_of(x), .root = root});
}

Promise exchanged(const char* op, GroupImpl& group, const Tensor& x, IntArrayRef sent,
                  IntArrayRef received) {
  check_counts_match(op, group, sent, received);
  if (group.size() == 1) return at_once(x);
  return start(op, group, fmt::format("{}", x.scalar_type()), x,
               {std::accumulate(received.begin(), received.end(), int64_t{0})},
               {.kind = Kind::kExchange,
                .sends = parts_of(sent, x.element_size()),
                .receives = parts_of(received, x.element_size())});
}

std::shared_ptr<Request> send_value(GroupImpl& group, const Tensor& x, int peer, int tag) {
  return group.send(type_text(x), memory_of("send", x, kCPU), bytes_of(x), peer, tag);
}

Promise receive_like(GroupImpl& group, const Tensor& x, std::optional<int> peer, int tag,
                     std::shared_ptr<int> sender) {
  const BufferRef memory = BufferRef::make(bytes_of(x));
  return {group.receive(type_text(x), memory, bytes_of(x), peer, tag, std::move(sender)),
          tensor_in("recv", memory, x, to_dims(x.sizes()))};
}

std::vector<std::string> gathered_texts(const char* op, GroupImpl& group, const std::string& own) {
  const std::vector<int64_t> lengths =
      gathered(op, group, tensor(std::ssize(own))).get().to_vector<int64_t>();
  const int64_t longest = std::ranges::max(lengths);
  std::vector<uint8_t> padded(own.begin(), own.end());
  padded.resize(longest);
  const Tensor all = gathered(op, group, tensor(padded, kUInt8)).get();
  const auto* first = static_cast<const char*>(all.const_data_ptr());
  std::vector<std::string> texts;
  texts.reserve(lengths.size());
  for (const int64_t length : lengths)
    texts.emplace_back(first + std::ssize(texts) * longest, length);
  return texts;
}

std::function<void()> start_sharing(const char* op, GroupImpl& group, TensorList tensors,
                                    int root) {
  std::map<std::pair<ScalarType, int>, std::vector<Tensor>> kinds;
  for (const Tensor& x : tensors) kinds[{x.scalar_type(), x.device().index()}].push_back(x);
  std::vector<std::pair<Promise, std::vector<Tensor>>> started;
  for (const auto& [kind, own] : kinds) {
    std::vector<Tensor> flat;
    flat.reserve(own.size());
    for (const Tensor& x : own) flat.push_back(x.detach().flatten());
    started.emplace_back(broadcast_from(op, group, cat(flat), root), own);
  }
  return [started = std::move(started), is_root = root == group.rank] {
    for (const auto& [promise, own] : started) {
      const Tensor all = promise.get();
      int64_t start = 0;
      for (const Tensor& x : is_root ? TensorList() : TensorList(own)) {
        overwrite(x, all.narrow(0, start, x.numel()).view(x.sizes()));
        start += x.numel();
      }
    }
  };
}

void overwrite(const Tensor& target, const Tensor& elements) {
  const NoDerivatives untracked;
  target.copy_(elements.reshape(target.sizes()));
}

}  // namespace weft::distributed
