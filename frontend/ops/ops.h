// What every op's definition needs.
#pragma once
#include "frontend/ops/arguments.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "weft/functions.h"

namespace weft {

/// The one definition of each row of table.txt. The public functions and methods call these through
/// `run_op`, which puts the op's name in front of any error message. Being members, they see one
/// another by their plain names.
struct Ops {
#include "frontend/ops/generated/definitions.inc"
};

}  // namespace weft
