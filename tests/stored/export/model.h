/* Written by weft, for x86-64-v2. <weft/exported.h> says how to call it. */
#pragma once
#include <weft/exported.h>

enum { model_input_count = 2, model_output_count = 2 };
static const char model_inputs[] = ""
  "0: float32 [batch, 16, 12, 12]\012"
  "1: int64 [1]\012";

#ifdef __cplusplus
extern "C"
#else
extern
#endif
const weft_program model_program;
