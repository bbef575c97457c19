// The Python objects that the tables' rows become. They take calls directly, with no tuple or
// dictionary in between, since recording an op costs little more than making those would.
#pragma once
#include "frontend/python/arguments.h"

namespace weft::python {

/// An operator is a method that answers `NotImplemented` to an argument of another type.
enum class Form : uint8_t { kFunction, kMethod, kOperator, kProperty, kSetter };

struct Overload {
  const char* name;
  Form form;
  std::span<const Parameter> parameters;
  nb::object (*call)(const Arguments&);
  const char* signature;
};

/// Every row, with those of one name and form together, and a setter after its property.
std::span<const Overload> all_overloads();

/// For the tensor class: slots that reach the commonest operators' rows with no look-up by name.
std::span<const PyType_Slot> arithmetic_slots();

void add_callables(nb::handle module, nb::handle tensor_class);

}  // namespace weft::python
