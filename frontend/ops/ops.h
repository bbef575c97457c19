// What every op's definition needs.
//
// Each row of a table has one definition, a static member of its family's struct (see README.md).
// The public functions and methods call that through `run_op`, which puts the op's name in front of
// any error message. Being members, the ops of a family see one another by their plain names.
#pragma once
#include "frontend/ops/arguments.h"
#include "frontend/tensor/tensor_impl.h"
#include "support/check.h"
#include "weft/operators.h"
