// What `WEFT_LOG` prints, on standard error.
#pragma once
#include "runtime/plan/signature.h"

namespace weft {

/// `why` completes "evaluating for".
void log_evaluation(const char* why, const Signature& signature, const Origin* caller);

/// For a signature that no plan covered. It says how that differs from the nearest one logged
/// before.
void log_new_plan(const Signature& signature, std::span<const Provenance> provenance,
                  int64_t new_kernels);

void log_op_by_op(const Signature& signature, const Origin* caller);

void log_shared_copy(int64_t bytes, const Origin* caller);

void log_optimizing(const std::string& kernel);

}  // namespace weft
