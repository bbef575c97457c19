#include "frontend/distributed/mpi.h"

#include <cstring>

#include "ir/dtype.h"
#include "support/check.h"

namespace weft::distributed::mpi {
namespace {

// MPI counts in ints, so more goes in several calls.
constexpr int64_t kMaxBytes = int64_t{1} << 30;

class Calls final : public InFlight {
 public:
  Calls(Handle communicator, int rank, int size, const Transfer& transfer, int tag)
      : communicator_(communicator), rank_(rank), size_(size), transfer_(transfer), tag_(tag) {
    switch (transfer.kind) {
      case Transfer::Kind::kAllReduce: all_reduce(); break;
      case Transfer::Kind::kReduceScatter: reduce_at_each(transfer.bytes); break;
      case Transfer::Kind::kBroadcast: broadcast(transfer.root, 0); break;
      case Transfer::Kind::kAllGather: all_gather(); break;
      case Transfer::Kind::kExchange: exchange(); break;
      case Transfer::Kind::kNone: break;
    }
  }

  bool is_done() override {
    int done = 0;
    check(api_.test(static_cast<int>(requests_.size()), requests_.data(), &done, nullptr));
    return done != 0;
  }

 private:
  // `call` gets each piece's offset, its count of elements, and a request to fill in.
  void in_pieces(int64_t bytes, ScalarType dtype, const auto& call) {
    for (int64_t offset = 0; offset < bytes; offset += kMaxBytes) {
      const auto count = static_cast<int>(std::min(kMaxBytes, bytes - offset) / byte_width(dtype));
      check(call(offset, count, &requests_.emplace_back()));
    }
  }

  Handle type() const {
    switch (transfer_.dtype) {
      case kInt8: return api_.int8;
      case kInt32: return api_.int32;
      case kInt64: return api_.int64;
      case kFloat32: return api_.float32;
      case kFloat64: return api_.float64;
      default: return api_.uint8;
    }
  }

  Handle combiner() const {
    return std::array{api_.sum, api_.product, api_.max,
                      api_.min}[static_cast<size_t>(transfer_.combiner)];
  }

  // Of two ranks, Open MPI would sum at one and send the result back, using the link one way at a
  // time. Summing at both takes half as long, and gives the same bits.
  void all_reduce() {
    if (size_ == 2 && transfer_.combiner == Transfer::Combiner::kSum) {
      reduce_at_each(0);
      return;
    }
    in_pieces(transfer_.bytes, transfer_.dtype, [&](int64_t offset, int count, Handle* request) {
      return api_.all_reduce(transfer_.from(offset), transfer_.to(offset), count, type(),
                             combiner(), communicator_, request);
    });
  }

  // The ranks' parts are `stride` bytes apart. Open MPI's own reduce-scatter takes everything
  // through one rank.
  void reduce_at_each(int64_t stride) {
    for (int owner = 0; owner < size_; ++owner) {
      in_pieces(transfer_.bytes, transfer_.dtype, [&](int64_t offset, int count, Handle* request) {
        return api_.reduce(transfer_.from(owner * stride + offset), transfer_.to(offset), count,
                           type(), combiner(), owner, communicator_, request);
      });
    }
  }

  void broadcast(int root, int64_t start) {
    in_pieces(transfer_.bytes, kUInt8, [&](int64_t offset, int count, Handle* request) {
      return api_.broadcast(transfer_.to(start + offset), count, api_.uint8, root, communicator_,
                            request);
    });
  }

  void all_gather() {
    if (transfer_.bytes * size_ <= kMaxBytes) {
      in_pieces(transfer_.bytes, kUInt8, [&](int64_t /*offset*/, int count, Handle* request) {
        return api_.all_gather(transfer_.from(0), count, api_.uint8, transfer_.to(0), count,
                               api_.uint8, communicator_, request);
      });
      return;
    }
    std::memcpy(transfer_.to(rank_ * transfer_.bytes), transfer_.from(0), transfer_.bytes);
    for (int owner = 0; owner < size_; ++owner) broadcast(owner, owner * transfer_.bytes);
  }

  void exchange() {
    for (const Transfer::Part& part : transfer_.receives) {
      in_pieces(part.bytes, kUInt8, [&](int64_t offset, int count, Handle* request) {
        return api_.receive(transfer_.to(part.offset + offset), count, api_.uint8, part.peer, tag_,
                            communicator_, request);
      });
    }
    for (const Transfer::Part& part : transfer_.sends) {
      in_pieces(part.bytes, kUInt8, [&](int64_t offset, int count, Handle* request) {
        return api_.send(transfer_.from(part.offset + offset), count, api_.uint8, part.peer, tag_,
                         communicator_, request);
      });
    }
  }

  const Library& api_ = library();
  Handle communicator_;
  int rank_, size_;
  const Transfer transfer_;
  int tag_;
  std::vector<Handle> requests_;
};

}  // namespace

const Library& library() {
  static const Library functions = [] {
    SharedLibrary library({"libmpi.so.40"},
                          "Install Open MPI 3 or newer: on Debian, the package openmpi-bin.");
    library.make_global();
    Library api;
    WEFT_MPI_FUNCTIONS(WEFT_BIND_FUNCTION)
    WEFT_MPI_HANDLES(WEFT_BIND_FUNCTION)
    return api;
  }();
  return functions;
}

void check(int status) {
  if (status == 0) return;
  std::array<char, kMaxErrorText> text{};
  int length = 0;
  library().error_text(status, text.data(), &length);
  WEFT_FAIL("MPI failed: {}", text.data());
}

Communicator::Communicator(Handle handle) : handle_(handle) {
  check(library().set_handler(handle, library().returns_errors));
  check(library().rank(handle, &rank_));
  check(library().size(handle, &size_));
}

Communicator Communicator::duplicate() const {
  Handle made = nullptr;
  check(library().duplicate(handle_, &made));
  return Communicator(made);
}

std::optional<Communicator> Communicator::split(std::optional<int> place) const {
  Handle made = nullptr;
  check(library().split(handle_, place ? 0 : kNoColour, place.value_or(0), &made));
  return place ? std::optional(Communicator(made)) : std::nullopt;
}

Communicator Communicator::on_this_host() const {
  Handle made = nullptr;
  check(library().split_by_host(handle_, kSameHost, rank_, library().no_info, &made));
  return Communicator(made);
}

void Communicator::free() { check(library().free(&handle_)); }

std::unique_ptr<InFlight> Communicator::start(const Transfer& transfer, int tag) const {
  return std::make_unique<Calls>(handle_, rank_, size_, transfer, tag);
}

}  // namespace weft::distributed::mpi
