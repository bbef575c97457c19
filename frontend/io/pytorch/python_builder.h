// What stands for the objects of Python's own classes, and NumPy's, in a pickle.
#pragma once
#include "frontend/io/pytorch/pickle.h"

namespace weft::io {

class PythonBuilder : public Unpickler::Builder {
 public:
  std::string known_name(std::string name) override;
  Pickled call(const std::string& name, const Items& arguments) override;
  void set_state(Pickled& object, const Pickled& state) override;

 protected:
  /// A call may copy what it is given, and a pickle may give one object to many calls.
  void count_copy(size_t bytes);

 private:
  Pickled bytes_in(const Items& arguments);
  void set_array(Pickled& array, const Items& parts, size_t shape, size_t dtype, size_t elements);
  void set_numpy_dtype(Pickled& dtype, const Items& state);

  std::deque<Pickled> made_;
  size_t copied_bytes_ = 0;
};

}  // namespace weft::io
