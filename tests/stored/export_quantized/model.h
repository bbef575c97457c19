/* Written by weft, for x86-64-v2. <weft/exported.h> says how to call it. */
#pragma once
#include <weft/exported.h>

enum { model_input_count = 1, model_output_count = 3 };
static const char model_inputs[] =
    ""
    "0: float32 [3, 64]\012";

#ifdef __cplusplus
extern "C"
#else
extern
#endif
    const weft_program model_program;
