#pragma once
#include <map>

#include "frontend/tensor/variable.h"
#include "weft/custom_function.h"

namespace weft::detail {

/// One call of a user's `autograd::Function`, as its history keeps it.
class CustomCall {
 public:
  using List = autograd::variable_list;
  using Forward = std::function<List(autograd::AutogradContext*)>;
  using Backward = std::function<List(autograd::AutogradContext*, List)>;

  static List apply(const std::string& name, const List& arguments, const Forward& forward,
                    Backward backward);

  virtual ~CustomCall() = default;

  const std::string& name() const { return name_; }
  /// The gradient of each argument, which is null if it has none. All are of stored elements.
  virtual std::vector<Variable> backward(const HistoryRef& self,
                                         const std::map<size_t, Variable>& of_outputs);
  /// Frees the saved tensors.
  virtual void release();

 private:
  struct Form {
    ScalarType dtype = kFloat32;
    Dims sizes;
    Device device = kCPU;
  };
  // An output's history would own this call, so it is made again from the output's number.
  struct Saved {
    Variable variable;
    std::optional<size_t> output;
  };

  HistoryRef output_history(const HistoryRef& self, size_t number) const;
  List adopt_outputs(const HistoryRef& self, const List& arguments, const List& results);
  Variable fit_gradient(const Tensor& gradient, size_t argument) const;

  std::string name_;
  Backward backward_;
  autograd::AutogradContext context_;
  std::vector<Form> arguments_, outputs_;
  std::vector<Saved> saved_;
  bool lost_saved_ = false;
};

}  // namespace weft::detail
