// What stands for PyTorch's objects in a pickle: tensors, and the storages that they are views of.
#pragma once
#include <functional>

#include "frontend/io/pytorch/python_builder.h"

namespace weft::io {

class TorchBuilder : public PythonBuilder {
 public:
  /// Gives all the elements of a storage. The dtype is never a quantised one.
  using MakeStorage =
      std::function<Tensor(const std::string& key, ScalarType dtype, int64_t count)>;
  explicit TorchBuilder(MakeStorage make) : make_(std::move(make)) {}

  std::string known_name(std::string name) override;
  Pickled call(const std::string& name, const Items& arguments) override;
  void set_state(Pickled& object, const Pickled& state) override;
  Pickled fetch(const Pickled& key) override;

  const std::map<std::string, Tensor>& storages() const { return storages_; }

 private:
  MakeStorage make_;
  std::map<std::string, Tensor> storages_;
};

}  // namespace weft::io
