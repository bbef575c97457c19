#include <weft/weft.h>

#include <iostream>

int main() {
  // What it prints is then flushed only when the streams are destroyed.
  std::ios::sync_with_stdio(false);
  try {
    const weft::Tensor x = weft::arange(3.0, weft::requires_grad());
    (x * x).sum().backward();
    std::cout << x.grad() << '\n';
  } catch (...) {
    return 1;
  }
}
