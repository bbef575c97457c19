#include "frontend/distributed/group.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/check.h"

namespace weft::distributed {
namespace {

using Kind = Transfer::Kind;
using Text = std::array<char, 240>;

// Turns and ranks share a number, so that the largest says who has it.
constexpr int64_t kMaxRanks = int64_t{1} << 22;

Text to_text(const std::string& text) {
  Text cut{};
  text.copy(cut.data(), cut.size() - 1);
  return cut;
}

int64_t hash_of(const std::string& text) {
  return static_cast<int64_t>(std::hash<std::string>()(text) >> 1);
}

template <typename T>
BufferRef holding(const T& value) {
  BufferRef buffer = BufferRef::make(int64_t{sizeof value});
  std::memcpy(buffer->data(), &value, sizeof value);
  return buffer;
}

template <typename T>
const T& held_in(const BufferRef& buffer, size_t place = 0) {
  return static_cast<const T*>(buffer->data())[place];
}

class Collective final : public Request {
 public:
  Collective(GroupImpl& group, const char* op, const std::string& call, Transfer transfer,
             bool has_failed)
      : Request(op, fmt::format("{}, collective {} of ranks {} to {}", call, group.count,
                                group.ranks.front(), group.ranks.back())),
        group_(group.shared_from_this()),
        call_(call),
        own_{hash_of(call), -hash_of(call), group.turn * kMaxRanks + group.rank, -group.turn,
             has_failed ? group.rank + 1 : 0},
        transfer_(std::move(transfer)) {}

  bool advance() override {
    if (stage_ == Stage::kWaiting && group_->comparing.front() == this) compare();
    while (stage_ != Stage::kWaiting && in_flight_->is_done()) {
      if (stage_ == Stage::kMoving) return true;
      if (stage_ == Stage::kComparing) {
        judge(held_in<Summary>(answer_));
      } else {
        describe_difference();
      }
      if (failure || stage_ == Stage::kMoving) group_->comparing.pop_front();
      if (failure) return true;
    }
    return false;
  }

 private:
  enum class Stage : uint8_t { kWaiting, kComparing, kDescribing, kMoving };
  // The ranks take the largest of each, so a negated number gives the smallest.
  struct Summary {
    int64_t call, minus_call, turn_and_rank, minus_turn, failed_rank;
  };

  void compare() {
    stage_ = Stage::kComparing;
    answer_ = holding(own_);
    in_flight_ = group_->control->start(
        {Kind::kAllReduce, holding(own_), answer_, sizeof own_, kInt64, Transfer::Combiner::kMax});
  }

  void judge(Summary all) {
    const int64_t latest = all.turn_and_rank / kMaxRanks;
    if (-own_.minus_turn < latest) {
      failure = fmt::format(
          "rank {} has gone on without this backward pass, as it would after an "
          "error, so every rank skips the step",
          group_->ranks[all.turn_and_rank % kMaxRanks]);
    } else if (-all.minus_turn < latest) {
      compare();
    } else if (all.failed_rank > 0) {
      failure =
          fmt::format("rank {} could not compute its part", group_->ranks[all.failed_rank - 1]);
    } else if (all.call != -all.minus_call) {
      stage_ = Stage::kDescribing;
      answer_ = BufferRef::make(group_->size() * int64_t{sizeof(Text)});
      in_flight_ = group_->control->start(
          {Kind::kAllGather, holding(to_text(call_)), answer_, sizeof(Text)});
    } else {
      stage_ = Stage::kMoving;
      is_moving = true;
      const bool is_on_gpu = transfer_.target && transfer_.target->device().is_cuda();
      in_flight_ = is_on_gpu ? group_->gpus->start(transfer_) : group_->data->start(transfer_);
    }
  }

  void describe_difference() {
    int other = 1;
    while (other + 1 < group_->size() && held_in<Text>(answer_, other) == held_in<Text>(answer_))
      ++other;
    failure =
        fmt::format("the ranks must make the same call, but rank {} is at {}, and rank {} at {}",
                    group_->ranks[0], held_in<Text>(answer_).data(), group_->ranks[other],
                    held_in<Text>(answer_, other).data());
  }

  std::shared_ptr<GroupImpl> group_;
  std::string call_;
  Summary own_;
  Transfer transfer_;
  Stage stage_ = Stage::kWaiting;
  BufferRef answer_;
  std::unique_ptr<InFlight> in_flight_;
};

// It goes ahead of a message between two ranks.
struct Envelope {
  int64_t sender, bytes;
  Text text;
};

// The tag 0 is for the exchanges of collectives.
int wire_tag(int tag) { return tag + 1; }

Transfer sending(BufferRef source, int64_t bytes, int peer) {
  return {.kind = Kind::kExchange, .source = std::move(source), .sends = {{peer, 0, bytes}}};
}
Transfer receiving(BufferRef target, int64_t bytes, int peer) {
  return {.kind = Kind::kExchange, .target = std::move(target), .receives = {{peer, 0, bytes}}};
}

class Send final : public Request {
 public:
  Send(const GroupImpl& group, const std::string& text, BufferRef source, int64_t bytes, int peer,
       int tag)
      : Request("send", fmt::format("rank {} to receive {}", group.ranks[peer], text)),
        envelope_(group.control->start(
            sending(holding(Envelope{group.rank, bytes, to_text(text)}), sizeof(Envelope), peer),
            wire_tag(tag))),
        elements_(group.data->start(sending(std::move(source), bytes, peer), wire_tag(tag))) {}

  bool advance() override { return envelope_->is_done() && elements_->is_done(); }

 private:
  std::unique_ptr<InFlight> envelope_, elements_;
};

class Receive final : public Request {
 public:
  Receive(GroupImpl& group, const std::string& expected, BufferRef target, int64_t bytes,
          std::optional<int> peer, int tag, std::shared_ptr<int> sender)
      : Request("recv",
                fmt::format("{} from {}", expected,
                            peer ? fmt::format("rank {}", group.ranks[*peer]) : "any rank")),
        group_(group.shared_from_this()),
        expected_(to_text(expected)),
        target_(std::move(target)),
        bytes_(bytes),
        tag_(tag),
        sender_(std::move(sender)),
        in_flight_(group.control->start(
            receiving(envelope_, sizeof(Envelope), peer.value_or(mpi::kAnySource)),
            wire_tag(tag))) {}

  bool advance() override {
    if (!has_envelope()) return false;
    if (!is_moving) open_envelope();
    return is_moving && in_flight_->is_done();
  }

 private:
  bool has_envelope() const { return is_moving || in_flight_->is_done(); }

  // One rank's elements come in the order of its envelopes. Those of a wrong message are dropped.
  void open_envelope() {
    const auto& [sender, bytes, text] = held_in<Envelope>(envelope_);
    auto place = group_->receiving.begin();
    for (; place->second != this; ++place) {
      const auto& earlier = static_cast<const Receive&>(*place->second);
      if (place->first == tag_ && earlier.has_envelope()) return;
    }
    group_->receiving.erase(place);
    *sender_ = static_cast<int>(sender);
    if (text != expected_ || bytes != bytes_) {
      failure = fmt::format("rank {} sent {}, but the tensor is {}", group_->ranks[sender],
                            text.data(), expected_.data());
      target_ = BufferRef::make(bytes);
    }
    is_moving = true;
    in_flight_ = group_->data->start(receiving(target_, bytes, *sender_), wire_tag(tag_));
  }

  std::shared_ptr<GroupImpl> group_;
  Text expected_;
  BufferRef target_, envelope_ = holding(Envelope{});
  int64_t bytes_;
  int tag_;
  std::shared_ptr<int> sender_;
  std::unique_ptr<InFlight> in_flight_;
};

}  // namespace

std::shared_ptr<Request> GroupImpl::start(const char* op, const std::string& text,
                                          Transfer transfer, bool has_failed) {
  return submit([&] {
    ++count;
    auto request = std::make_shared<Collective>(*this, op, text, std::move(transfer), has_failed);
    comparing.push_back(request.get());
    return request;
  });
}

std::shared_ptr<Request> GroupImpl::send(const std::string& text, BufferRef source, int64_t bytes,
                                         int peer, int tag) {
  return submit(
      [&] { return std::make_shared<Send>(*this, text, std::move(source), bytes, peer, tag); });
}

std::shared_ptr<Request> GroupImpl::receive(const std::string& text, BufferRef target,
                                            int64_t bytes, std::optional<int> peer, int tag,
                                            std::shared_ptr<int> sender) {
  return submit([&] {
    auto request = std::make_shared<Receive>(*this, text, std::move(target), bytes, peer, tag,
                                             std::move(sender));
    receiving.emplace_back(tag, request.get());
    return request;
  });
}

int GroupImpl::place_of(const char* op, int64_t global_rank) const {
  const auto found = std::ranges::find(ranks, global_rank);
  WEFT_CHECK_AS(ValueError, found != ranks.end(), "{}: the group of {} ranks has no rank {}", op,
                size(), global_rank);
  return static_cast<int>(found - ranks.begin());
}

Device GroupImpl::device_for(Device own) const {
  if (!gpus || own.is_cpu()) return kCPU;
  WEFT_CHECK(own.index() == gpus->device_index(),
             "the tensor is on {}, but this rank's GPU is cuda:{}", own.str(),
             gpus->device_index());
  return own;
}

}  // namespace weft::distributed
