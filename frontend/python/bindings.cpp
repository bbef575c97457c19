// The rows of the tables, as scripts/generate_bindings.py writes them.
#include "frontend/python/adapters.h"
#include "frontend/python/callable.h"
#include "frontend/python/members.h"
#include "frontend/python/optimizer.h"

namespace weft::python {
namespace {

#include <bindings.inc>

}  // namespace

std::span<const Overload> all_overloads() { return kOverloads; }

}  // namespace weft::python
