// Reads Python's pickles as plain data. It imports nothing and calls nothing: where a pickle asks
// for a call, a `Builder` decides what stands for the result.
#pragma once
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "weft/tensor.h"

namespace weft::io {

/// It bounds the memory and the time that a pickle can take.
inline constexpr size_t kMaxPickledObjects = 2'000'000;

struct Pickled {
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInteger,
    kReal,
    kText,
    kTuple,
    kList,
    kDict,
    kName,
    kTensor
  };
  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;  ///< Of a name, `module.attribute`.
  /// A dictionary has its keys and values in turn. Items may be shared, and may form cycles.
  std::vector<Pickled*> items;
  Tensor tensor;
};

class Unpickler {
 public:
  struct Builder {
    virtual ~Builder() = default;
    /// Throws if it does not know the name.
    virtual void check_name(const std::string& name) = 0;
    virtual Pickled call(const std::string& name, const std::vector<Pickled*>& arguments) = 0;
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
  std::vector<Pickled*> pop(size_t count);
  std::vector<Pickled*> pop_to_mark();
  void extend(Pickled::Kind kind, const std::vector<Pickled*>& items);

  std::string_view rest_;
  Builder& builder_;
  std::deque<Pickled> objects_;
  size_t pushes_ = 0;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Pickled*> memo_;
};

}  // namespace weft::io
