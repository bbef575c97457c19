// Reads Python's pickles as plain data. It imports nothing and calls nothing: where a pickle asks
// for a call, a `Builder` decides what stands for the result.
#pragma once
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "weft/tensor.h"

namespace weft::io {

/// These bound the memory and the time that a pickle can take.
inline constexpr size_t kMaxPickledObjects = 2'000'000;
inline constexpr size_t kMaxUnpickledBytes = 400'000'000;

struct Pickled;
using Items = std::vector<Pickled*>;

struct Pickled {
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInteger,
    kWideInteger,  ///< `text` is its two's complement, from the lowest byte.
    kReal,
    kText,
    kBytes,
    kTuple,
    kList,
    kDict,    ///< `items` are its keys and values in turn.
    kName,    ///< `text` is `module.attribute`.
    kTensor,  ///< `text` is the device that it was on.
    kArray,   ///< NumPy's. `items` are its shape, dtype and bytes; `integer` is 1 for Fortran's
              ///< order.
  };
  Kind kind = Kind::kNone;
  /// For any but the kind's own class, its tag in the structure: a `counter` is a `kDict`.
  std::string_view tag;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  /// They may be shared, and may form cycles.
  Items items;
  /// A dictionary, or null.
  const Pickled* attributes = nullptr;
  Tensor tensor;
};

/// These throw unless there is such an item.
const Pickled& item(const Items& items, size_t position, Pickled::Kind kind);
std::vector<int64_t> integers(const Items& items, size_t position);

class Unpickler {
 public:
  struct Builder {
    virtual ~Builder() = default;
    /// The name as `call` is to get it. Throws if it does not know the name.
    virtual std::string known_name(std::string name) = 0;
    virtual Pickled call(const std::string& name, const Items& arguments) = 0;
    virtual void set_state(Pickled& object, const Pickled& state) = 0;
    /// What the writer kept outside the pickle, under this key.
    virtual Pickled fetch(const Pickled& key) = 0;
  };

  /// It borrows both.
  Unpickler(std::string_view bytes, Builder& builder) : rest_(bytes), builder_(builder) {}

  /// Reads the next pickle. The result lives as long as this does.
  const Pickled& next();
  size_t bytes_left() const { return rest_.size(); }

 private:
  bool read_value(uint8_t code);
  bool read_container(uint8_t code);
  void read_other(uint8_t code);

  std::string_view take(uint64_t count);
  uint64_t number(size_t width);
  std::string line();
  void push(Pickled object);
  void push(Pickled* object);
  void push_name(const std::string& module, const std::string& attribute);
  Pickled* top() const;
  Pickled* pop();
  Items pop(size_t count);
  Items pop_to_mark();
  void extend(Pickled::Kind kind, const Items& items);

  std::string_view rest_;
  Builder& builder_;
  std::deque<Pickled> objects_;
  size_t pushes_ = 0;
  Items stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Pickled*> memo_;
};

}  // namespace weft::io
