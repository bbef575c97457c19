#pragma once
#include <torch/torch.h>

#include "weft/cuda.h"
