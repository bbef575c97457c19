// All of weft.
#pragma once
#include "weft/autograd.h"
#include "weft/custom_function.h"
#include "weft/error.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/indexing.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/runtime.h"
#include "weft/serialize.h"
#include "weft/tensor.h"
