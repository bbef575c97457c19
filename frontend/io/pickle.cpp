#include "frontend/io/pickle.h"

#include <algorithm>

#include "frontend/io/elements.h"

namespace weft::io {
namespace {

using Kind = Pickled::Kind;

// The instructions of protocols 2 to 5 that plain data needs.
enum Code : uint8_t {
  kMark = '(',
  kStop = '.',
  kEmptyTuple = ')',
  kEmptyList = ']',
  kEmptyDict = '}',
  kNone = 'N',
  kInt32 = 'J',
  kUInt8 = 'K',
  kUInt16 = 'M',
  kReal = 'G',
  kText = 'X',
  kOldText = 'T',
  kShortOldText = 'U',
  kFetch = 'Q',
  kCall = 'R',
  kSetState = 'b',
  kName = 'c',
  kAppend = 'a',
  kAppendAll = 'e',
  kRecall = 'h',
  kLongRecall = 'j',
  kRemember = 'q',
  kLongRemember = 'r',
  kSetItem = 's',
  kSetAll = 'u',
  kTuple = 't',
  kProtocol = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLongInteger = 0x8a,
  kShortText = 0x8c,
  kNameOnStack = 0x93,
  kRememberNext = 0x94,
  kFrame = 0x95,
};

Pickled integer(int64_t value) { return {.kind = Kind::kInteger, .integer = value}; }
Pickled text(std::string_view value) { return {.kind = Kind::kText, .text = std::string(value)}; }

// Two's complement. One that is too wide becomes the nearest float.
Pickled long_integer(std::string_view bytes) {
  int64_t low = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
  auto whole = static_cast<long double>(low);
  for (size_t k = bytes.size(); k-- > 0;) {
    low = static_cast<int64_t>(static_cast<uint64_t>(low) << 8 | static_cast<uint8_t>(bytes[k]));
    whole = whole * 256 + static_cast<uint8_t>(bytes[k]);
  }
  return bytes.size() <= sizeof low
             ? integer(low)
             : Pickled{.kind = Kind::kReal, .real = static_cast<double>(whole)};
}

}  // namespace

const Pickled& Unpickler::next() {
  memo_.clear();
  for (uint8_t code = number(1); code != kStop; code = number(1)) {
    if (!read_value(code) && !read_container(code)) read_other(code);
  }
  return *pop();
}

bool Unpickler::read_value(uint8_t code) {
  switch (code) {
    case Code::kNone: push(Pickled{}); break;
    case kTrue:
    case kFalse: push({.kind = Kind::kBool, .integer = code == kTrue ? 1 : 0}); break;
    case Code::kInt32: push(integer(static_cast<int32_t>(number(4)))); break;
    case Code::kUInt8: push(integer(static_cast<int64_t>(number(1)))); break;
    case kUInt16: push(integer(static_cast<int64_t>(number(2)))); break;
    case kLongInteger: push(long_integer(take(number(1)))); break;
    case Code::kReal:
      push({.kind = Kind::kReal, .real = std::bit_cast<double>(__builtin_bswap64(number(8)))});
      break;
    case Code::kText:
    case kOldText: push(text(take(number(4)))); break;
    case kShortText:
    case kShortOldText: push(text(take(number(1)))); break;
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
    case Code::kTuple: push({.kind = Kind::kTuple, .items = pop_to_mark()}); break;
    case kAppend: extend(Kind::kList, pop(1)); break;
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
    case Code::kName: {
      const std::string module = line();
      push_name(module, line());
      break;
    }
    case kNameOnStack: {
      const std::vector<Pickled*> parts = pop(2);
      push_name(parts[0]->text, parts[1]->text);
      break;
    }
    case kCall: {
      const std::vector<Pickled*> call = pop(2);
      WEFT_CHECK(call[0]->kind == Kind::kName && call[1]->kind == Kind::kTuple,
                 "its pickle is damaged: it calls what is no function");
      push(builder_.call(call[0]->text, call[1]->items));
      break;
    }
    case kFetch: push(builder_.fetch(*pop())); break;
    // The attributes of an object, such as a state dict's version numbers.
    case kSetState: pop(); break;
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
  const std::string name = module + "." + attribute;
  builder_.check_name(name);
  push({.kind = Kind::kName, .text = name});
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

std::vector<Pickled*> Unpickler::pop(size_t count) {
  std::vector<Pickled*> items(count);
  while (count-- > 0) items[count] = pop();
  return items;
}

std::vector<Pickled*> Unpickler::pop_to_mark() {
  WEFT_CHECK(!marks_.empty() && marks_.back() <= stack_.size(),
             "its pickle is damaged: it ends a list that it never began");
  const size_t count = stack_.size() - marks_.back();
  marks_.pop_back();
  return pop(count);
}

void Unpickler::extend(Kind kind, const std::vector<Pickled*>& items) {
  Pickled& container = *top();
  WEFT_CHECK(container.kind == kind && (kind != Kind::kDict || items.size() % 2 == 0),
             "its pickle is damaged: it adds to what is no such container");
  container.items.insert(container.items.end(), items.begin(), items.end());
}

}  // namespace weft::io
