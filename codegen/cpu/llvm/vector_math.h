// Maths functions inlined as vector code, for float32 and float64. Each lane's result depends on
// that lane alone, so fusion and vector width change no bit. docs/numerics.md gives their errors.
#pragma once
#include "codegen/cpu/llvm/lanes.h"

namespace weft {

Lanes emit_exp(const Lanes& x);
Lanes emit_log(const Lanes& x);
Lanes emit_log1p(const Lanes& x);
Lanes emit_tanh(const Lanes& x);
Lanes emit_sinh(const Lanes& x);
Lanes emit_cosh(const Lanes& x);
Lanes emit_fmod(const Lanes& x, const Lanes& y);
Lanes emit_hypot(const Lanes& x, const Lanes& y);
Lanes emit_pow(const Lanes& x, const Lanes& y);
Lanes emit_erf(const Lanes& x);
Lanes emit_sin(const Lanes& x);
Lanes emit_cos(const Lanes& x);

}  // namespace weft
