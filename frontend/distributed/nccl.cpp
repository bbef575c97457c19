#include "frontend/distributed/nccl.h"

#include "ir/dtype.h"
#include "runtime/device/cuda/streams.h"
#include "support/check.h"
#include "support/os/cuda_libraries.h"

namespace weft::distributed::nccl {
namespace {

struct Library {
  WEFT_NCCL_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

const Library& api() {
  static const Library functions = [] {
    const SharedLibrary library({"libnccl.so.2"}, "Install NCCL 2.7 or newer.",
                                cuda_library_folders());
    Library api;
    WEFT_NCCL_FUNCTIONS(WEFT_BIND_FUNCTION)
    return api;
  }();
  return functions;
}

void check(int status) { WEFT_CHECK(status == 0, "NCCL failed: {}", api().error_text(status)); }

int type_of(ScalarType dtype) {
  switch (dtype) {
    case kInt8: return kNcclInt8;
    case kInt32: return kNcclInt32;
    case kInt64: return kNcclInt64;
    case kFloat32: return kNcclFloat32;
    case kFloat64: return kNcclFloat64;
    default: return kNcclUInt8;
  }
}

class Enqueued final : public InFlight {
 public:
  Enqueued(Handle communicator, int index, Handle stream)
      : communicator_(communicator), end_(index) {
    end_.record(stream);
  }

  bool is_done() override {
    int status = 0;
    check(api().late_error(communicator_, &status));
    check(status);
    return end_.has_happened();
  }

 private:
  Handle communicator_;
  cuda::Marker end_;
};

}  // namespace

void require_library() { api(); }

UniqueId new_id() {
  UniqueId id{};
  check(api().new_id(&id));
  return id;
}

Communicator::Communicator(const UniqueId& id, int rank, int size, int device_index)
    : index_(device_index) {
  const cuda::Context context(index_);
  cuda::check(cuda::driver().create_stream(&stream_, cuda::kIndependentStream), "make a stream");
  check(api().join(&handle_, size, id, rank));
}

void Communicator::free() {
  const cuda::Context context(index_);
  check(api().destroy(handle_));
  cuda::check(cuda::driver().destroy_stream(stream_), "end a stream");
}

std::unique_ptr<InFlight> Communicator::start(const Transfer& transfer) const {
  const cuda::Context context(index_);
  // It takes no turn on its own stream, or later kernels would wait for it.
  cuda::Marker ready(index_);
  ready.record(cuda::Turn(index_).stream());
  ready.hold_back(stream_);
  enqueue(transfer);
  return std::make_unique<Enqueued>(handle_, index_, stream_);
}

void Communicator::enqueue(const Transfer& transfer) const {
  const auto bytes = static_cast<size_t>(transfer.bytes);
  const size_t count = bytes / byte_width(transfer.dtype);
  const int combiner = std::array{kNcclSum, kNcclProduct, kNcclMax,
                                  kNcclMin}[static_cast<size_t>(transfer.combiner)];
  switch (transfer.kind) {
    case Transfer::Kind::kAllReduce:
    case Transfer::Kind::kReduceScatter:
      check((transfer.kind == Transfer::Kind::kAllReduce ? api().all_reduce : api().reduce_scatter)(
          transfer.from(0), transfer.to(0), count, type_of(transfer.dtype), combiner, handle_,
          stream_));
      break;
    case Transfer::Kind::kBroadcast:
      check(api().broadcast(transfer.to(0), transfer.to(0), bytes, kNcclUInt8, transfer.root,
                            handle_, stream_));
      break;
    case Transfer::Kind::kAllGather:
      check(
          api().all_gather(transfer.from(0), transfer.to(0), bytes, kNcclUInt8, handle_, stream_));
      break;
    case Transfer::Kind::kExchange:
      check(api().begin_group());
      for (const auto& [peer, offset, length] : transfer.sends)
        check(api().send(transfer.from(offset), length, kNcclUInt8, peer, handle_, stream_));
      for (const auto& [peer, offset, length] : transfer.receives)
        check(api().receive(transfer.to(offset), length, kNcclUInt8, peer, handle_, stream_));
      check(api().end_group());
      break;
    case Transfer::Kind::kNone: break;
  }
}

}  // namespace weft::distributed::nccl
