#include "frontend/io/pytorch/pickle.h"

#include <algorithm>

#include "frontend/io/elements.h"
#include "frontend/io/pytorch/pickle_codes.h"
#include "frontend/ops/arguments.h"

namespace weft::io {
namespace {

using Kind = Pickled::Kind;
using enum pickle::Code;

Pickled integer(int64_t value) { return {.kind = Kind::kInteger, .integer = value}; }
Pickled text(std::string_view value, Kind kind = Kind::kText) {
  return {.kind = kind, .text = std::string(value)};
}

// Two's complement.
Pickled long_integer(std::string_view bytes) {
  if (bytes.size() > sizeof(int64_t)) return text(bytes, Kind::kWideInteger);
  int64_t value = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
  bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
  return integer(value);
}

}  // namespace

const Pickled& item(const Items& items, size_t position, Kind kind) {
  WEFT_CHECK(position < items.size() && items[position]->kind == kind,
             "its pickle is damaged: it describes an object wrongly");
  return *items[position];
}

std::vector<int64_t> integers(const Items& items, size_t position) {
  const Items& list = item(items, position, Kind::kTuple).items;
  WEFT_CHECK(std::ssize(list) <= kMaxTensorRank, "it has a shape of {} dims", list.size());
  std::vector<int64_t> numbers(list.size());
  for (size_t k = 0; k < list.size(); ++k) numbers[k] = item(list, k, Kind::kInteger).integer;
  return numbers;
}

const Pickled& Unpickler::next() {
  memo_.clear();
  for (uint8_t code = number(1); code != kStop; code = number(1)) {
    if (!read_value(code) && !read_container(code)) read_other(code);
  }
  return *pop();
}

bool Unpickler::read_value(uint8_t code) {
  switch (code) {
    case kNone: push(Pickled{}); break;
    case kTrue:
    case kFalse: push({.kind = Kind::kBool, .integer = code == kTrue ? 1 : 0}); break;
    case kInteger4: push(integer(static_cast<int32_t>(number(4)))); break;
    case kUnsigned1: push(integer(static_cast<int64_t>(number(1)))); break;
    case kUnsigned2: push(integer(static_cast<int64_t>(number(2)))); break;
    case kLongInteger: push(long_integer(take(number(1)))); break;
    case kHugeInteger: push(long_integer(take(number(4)))); break;
    case kReal:
      push({.kind = Kind::kReal, .real = std::bit_cast<double>(__builtin_bswap64(number(8)))});
      break;
    case kText:
    case kOldText: push(text(take(number(4)))); break;
    case kShortText:
    case kShortOldText: push(text(take(number(1)))); break;
    case kBytes: push(text(take(number(4)), Kind::kBytes)); break;
    case kShortBytes: push(text(take(number(1)), Kind::kBytes)); break;
    case kByteArray:
      push(text(take(number(8)), Kind::kBytes));
      push({.kind = Kind::kTuple, .tag = "bytearray", .items = pop(1)});
      break;
    default: return false;
  }
  return true;
}

bool Unpickler::read_container(uint8_t code) {
  switch (code) {
    case kEmptyList: push({.kind = Kind::kList}); break;
    case kEmptyDict: push({.kind = Kind::kDict}); break;
    case kEmptyTuple: push({.kind = Kind::kTuple}); break;
    case kTuple1:
    case kTuple2:
    case kTuple3: push({.kind = Kind::kTuple, .items = pop(code - kTuple1 + 1)}); break;
    case kTuple: push({.kind = Kind::kTuple, .items = pop_to_mark()}); break;
    case kAppend: extend(Kind::kList, pop(1)); break;
    case kEmptySet: push({.kind = Kind::kList, .tag = "set"}); break;
    case kFrozenSet:
      push({.kind = Kind::kTuple, .tag = "frozenset", .items = pop_to_mark()});
      break;
    case kAddAll:
    case kAppendAll: extend(Kind::kList, pop_to_mark()); break;
    case kSetItem: extend(Kind::kDict, pop(2)); break;
    case kSetAll: extend(Kind::kDict, pop_to_mark()); break;
    case kMark:
      WEFT_CHECK(marks_.size() < kMaxPickledObjects, "its pickle is nested too deeply");
      marks_.push_back(stack_.size());
      break;
    default: return false;
  }
  return true;
}

void Unpickler::read_other(uint8_t code) {
  switch (code) {
    case kProtocol: take(1); break;
    case kFrame: take(8); break;
    case kRemember:
    case kLongRemember:
    case kRememberNext: {
      WEFT_CHECK(memo_.size() < pushes_ + 1,
                 "its pickle is damaged: it remembers more than it makes");
      const uint64_t key = code == kRememberNext ? memo_.size() : number(code == kRemember ? 1 : 4);
      memo_[key] = top();
      break;
    }
    case kRecall:
    case kLongRecall: {
      const auto found = memo_.find(number(code == kRecall ? 1 : 4));
      WEFT_CHECK(found != memo_.end(), "its pickle is damaged: it recalls what it never made");
      push(found->second);
      break;
    }
    case kName: {
      const std::string module = line();
      push_name(module, line());
      break;
    }
    case kNameOnStack: {
      const Items parts = pop(2);
      push_name(parts[0]->text, parts[1]->text);
      break;
    }
    case kCreate:
    case kCall: {
      const Items call = pop(2);
      WEFT_CHECK(call[0]->kind == Kind::kName && call[1]->kind == Kind::kTuple,
                 "its pickle is damaged: it calls what is no function");
      push(builder_.call(call[0]->text, call[1]->items));
      break;
    }
    case kFetch: push(builder_.fetch(*pop())); break;
    case kSetState: {
      const Pickled& state = *pop();
      builder_.set_state(*top(), state);
      break;
    }
    default:
      WEFT_FAIL("its pickle has the instruction {:#04x}, which tensors and containers do not need",
                code);
  }
}

std::string_view Unpickler::take(uint64_t count) {
  WEFT_CHECK(count <= rest_.size(), "its pickle is truncated");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t Unpickler::number(size_t width) { return number_in<uint64_t>(take(width)); }

std::string Unpickler::line() {
  const std::string_view taken = take(rest_.find('\n'));
  take(1);
  return std::string(taken);
}

void Unpickler::push(Pickled object) { push(&objects_.emplace_back(std::move(object))); }

void Unpickler::push(Pickled* object) {
  WEFT_CHECK(++pushes_ <= kMaxPickledObjects, "its pickle has more than {} objects",
             kMaxPickledObjects);
  stack_.push_back(object);
}

void Unpickler::push_name(const std::string& module, const std::string& attribute) {
  push({.kind = Kind::kName, .text = builder_.known_name(module + "." + attribute)});
}

Pickled* Unpickler::top() const {
  WEFT_CHECK(!stack_.empty(), "its pickle is damaged: it takes more than it makes");
  return stack_.back();
}

Pickled* Unpickler::pop() {
  Pickled* object = top();
  stack_.pop_back();
  return object;
}

Items Unpickler::pop(size_t count) {
  Items items(count);
  while (count-- > 0) items[count] = pop();
  return items;
}

Items Unpickler::pop_to_mark() {
  WEFT_CHECK(!marks_.empty() && marks_.back() <= stack_.size(),
             "its pickle is damaged: it ends a list that it never began");
  const size_t count = stack_.size() - marks_.back();
  marks_.pop_back();
  return pop(count);
}

void Unpickler::extend(Kind kind, const Items& items) {
  Pickled& container = *top();
  WEFT_CHECK(container.kind == kind && (kind != Kind::kDict || items.size() % 2 == 0),
             "its pickle is damaged: it adds to what is no such container");
  container.items.insert(container.items.end(), items.begin(), items.end());
}

}  // namespace weft::io
