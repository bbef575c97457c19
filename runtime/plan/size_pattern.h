#pragma once
#include <memory>
#include <span>
#include <vector>

#include "ir/symbolic/size.h"

namespace weft {

/// An expression for each of a signature's sizes, which says what a plan covers.
///
/// It is fitted to examples. A size that never changed is a constant. One that changed is a
/// product, sum or linear function of smaller ones if the examples allow, and a new symbol if not.
/// A wrong guess costs only a miss, whose sizes become one more example: `match` checks every size.
class SizePattern {
 public:
  /// The last example gives the hints.
  explicit SizePattern(std::span<const std::vector<int64_t>> examples);

  const std::vector<Size>& sizes() const { return sizes_; }
  const std::shared_ptr<Symbols>& symbols() const { return symbols_; }

  /// Whether `sizes` fit the expressions and their guards. If so, `values` are the symbols' values.
  bool match(const std::vector<int64_t>& sizes, std::vector<int64_t>& values) const;

 private:
  std::vector<Size> sizes_;
  std::vector<size_t> symbol_places_;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
};

}  // namespace weft
