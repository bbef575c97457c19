// The rows of the tables, as scripts/generate_bindings.py writes them.
#include <climits>

#include "frontend/nn/rules.h"
#include "frontend/promotion.h"
#include "frontend/python/arrays.h"
#include "frontend/python/autograd.h"
#include "frontend/python/callable.h"
#include "frontend/python/files.h"
#include "frontend/python/members.h"
#include "frontend/python/optimizer.h"
#include "frontend/python/protocols.h"
#include "frontend/python/sequences.h"
#include "runtime/settings.h"
#include "weft/inspect.h"
#include "weft/nn/init.h"

namespace weft::python {
namespace {

#include <bindings.inc>

}  // namespace

std::span<const Overload> all_overloads() { return kOverloads; }

}  // namespace weft::python
