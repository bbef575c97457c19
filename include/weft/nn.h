// Neural networks, in libtorch's spelling. docs/nn.md lists what there is.
#pragma once
#include "weft/generated/layers.h"
#include "weft/nn/containers.h"
#include "weft/nn/functional.h"
#include "weft/nn/images.h"
#include "weft/nn/init.h"
#include "weft/nn/layers.h"
#include "weft/nn/module.h"
#include "weft/nn/pairs.h"
#include "weft/nn/recurrent.h"
#include "weft/nn/transformer.h"
