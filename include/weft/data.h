// Data sets and loaders, in libtorch's spelling.
#pragma once
#include "weft/data/datasets.h"
#include "weft/data/loader.h"
